#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/child_process.h"
#include "core/exec/descriptor.h"

namespace opserve {

// Keeps the heaps of several processes within one limit, by killing the largest. Left to the
// system, a full cgroup may end all its processes. Thread-safe.
class HeapWatch {
 public:
  // A process is watched for as long as this lives, which must be no longer than it or the watch.
  class Watched {
   public:
    Watched(HeapWatch& watch, const ChildProcess& process, Descriptor statistics);
    Watched(const Watched&) = delete;
    Watched& operator=(const Watched&) = delete;
    ~Watched();

    bool was_killed() const { return was_killed_; }

   private:
    friend HeapWatch;
    size_t HeapBytes() const;

    HeapWatch& watch_;
    const ChildProcess& process_;
    const Descriptor statistics_;
    std::atomic<bool> was_killed_ = false;
  };

  explicit HeapWatch(size_t limit);
  ~HeapWatch();

  size_t limit() const { return limit_; }
  absl::StatusOr<std::unique_ptr<Watched>> Watch(const ChildProcess& process);

 private:
  void Run();
  // Returns the bytes that are left under the limit. REQUIRES: `mutex_` is held.
  size_t Enforce();

  const size_t limit_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::vector<Watched*> watched_;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace opserve
