#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/buffer_pool.h"
#include "core/exec/worker_pool.h"
#include "server/engine/op_registry.h"
#include "server/plugins/library.h"
#include "server/plugins/options.h"

namespace opserve {

class WorkerStock;

// Makes registries of the built-ins and the plugins. Calls of their operators must have ended
// before it goes, and `budget` must outlive them.
class PluginHost {
 public:
  PluginHost(PluginOptions options, BufferPool& budget);

  // Reads every plugin afresh. All load, or it fails and names the plugin. Earlier registries go on
  // working either way. One thread at a time.
  absl::StatusOr<std::shared_ptr<const OpRegistry>> Load(
      const Cancellation& cancellation = Cancellation());

  // Ends the workers that were not used since the previous call, but for one of each plugin.
  void ReleaseIdle();

 private:
  absl::StatusOr<PluginContents> LoadOne(size_t index, const Cancellation& cancellation);

  const PluginOptions options_;
  BufferPool& budget_;
  // One for each plugin, so that one which hangs holds up no other.
  std::vector<std::unique_ptr<WorkerPool>> waiting_threads_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<WorkerStock>> stocks_;
};

}  // namespace opserve
