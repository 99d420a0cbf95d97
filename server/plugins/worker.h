#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/exec/child_process.h"
#include "core/exec/heap_watch.h"
#include "server/plugins/arena.h"
#include "server/plugins/fault.h"
#include "server/plugins/options.h"
#include "server/plugins/worker_channel.h"

namespace opserve {

// The server's hold on one worker process, for one thread at a time. It never waits without limit,
// whatever the process does.
class Worker {
 public:
  // What all workers of one plugin have in common.
  struct Setup {
    PluginFolder plugin;
    PluginOptions options;
    BufferPool& budget;
    std::function<void()> while_waiting = nullptr;  // Called a few times a second.
  };

  // Starts the process, which must then be told to load. `setup` must outlive those calls.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(const Setup& setup);

  // The results of these three are not checked. The outputs that a kernel allocates come from
  // `memory`, which must draw on this worker's arena. `constants` are the request's descriptors.
  absl::StatusOr<LoadReply> Load(const Cancellation& cancellation);
  absl::StatusOr<StageReply> Run(StageRequest request, std::span<const int> constants,
                                 const Cancellation& cancellation, Allocator& memory);
  absl::StatusOr<Adaptation> Adapt(AdaptRequest request, const Cancellation& cancellation);

  // Ends the process for an answer that cannot be right, and gives the call's failure.
  absl::Status Reject(std::string_view op_type, std::string_view problem);

  // Keeps it from being used again.
  void Retire() { is_retired_ = true; }
  bool is_retired() const { return is_retired_ || fault_; }
  // Whether it has died since its last call, which is then logged.
  bool DiedWhileIdle();

  Arena& arena() const { return *arena_; }
  const std::optional<Fault>& fault() const { return fault_; }
  // Of the exception that ended its last call, if one did.
  const std::vector<Fault::Frame>& throw_backtrace() const { return throw_backtrace_; }

 private:
  class Exchange;

  Worker(const Setup& setup, std::unique_ptr<Arena> arena, Descriptor socket)
      : setup_(setup),
        arena_(std::move(arena)),
        channel_(std::move(socket), WorkerChannel::End::kServers) {}

  // Makes sure that the process has ended, and finds out how. A `verdict` is why we end it.
  void Bury(std::string_view op_type, std::optional<std::string> verdict);

  void LogBacktrace(const std::vector<Fault::Frame>& frames) const;

  bool WasKilledForItsHeap() const { return heap_ && heap_->was_killed(); }

  const Setup& setup_;
  const std::unique_ptr<Arena> arena_;
  WorkerChannel channel_;
  Descriptor report_;
  Descriptor lifeline_;  // The system kills the worker when this closes.
  std::unique_ptr<ChildProcess> process_;
  std::unique_ptr<HeapWatch::Watched> heap_;  // Null if there is no watch.
  std::optional<Fault> fault_;
  std::vector<Fault::Frame> throw_backtrace_;
  bool is_retired_ = false;
};

}  // namespace opserve
