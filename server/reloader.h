#pragma once

#include <condition_variable>
#include <future>
#include <memory>
#include <mutex>

#include "server/options.h"
#include "server/plugins/plugin_host.h"
#include "server/service/service.h"

namespace opserve {

// Reads the credentials, the plugins, the graphs and the models that the options name.
struct SnapshotSource {
  const ServerOptions& options;
  BufferPool& memory;
  WorkerPool& pool;
  PluginHost& plugins;

  // All of them, or a failure. Either way, what is being served does not change.
  absl::StatusOr<std::shared_ptr<const Snapshot>> Load(const Cancellation& cancellation,
                                                       const NamedModels& earlier = {}) const;

  // Of the files that Load would read, as far as `served` shows which those are.
  FileStamps StampFiles(const NamedModels& served) const;
};

// Replaces a service's snapshot, on a thread of its own, since a plugin may take any time to load.
class Reloader {
 public:
  // `loaded` has the files as they were before the service's snapshot was loaded.
  Reloader(const SnapshotSource& source, Service& service, FileStamps loaded);
  ~Reloader() { Cancel(); }

  // A reload will begin after this call. Requests that come before it has begun share it.
  void Request();

  // Gives up the reload that is under way, and begins no other.
  void Cancel();
  // REQUIRES: Cancel has been called.
  bool WaitUntilEnded(Clock::duration patience) const {
    return thread_.wait_for(patience) == std::future_status::ready;
  }

 private:
  // False once it is cancelled.
  bool AwaitRequest();
  bool HaveChangedAndSettled();
  void Reload();

  const SnapshotSource source_;
  Service& service_;
  Cancellation cancellation_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_requested_ = false;
  FileStamps tried_;  // By the last load, whether or not it failed.
  FileStamps seen_;   // At the last look.
  Clock::time_point next_retry_ = Clock::time_point::max();
  std::future<void> thread_;
};

}  // namespace opserve
