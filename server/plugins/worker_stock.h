#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "server/plugins/worker.h"

namespace opserve {

// The workers of one version of one plugin. It starts one whenever none is idle, so those who take
// them bound their number. Thread-safe.
class WorkerStock : public std::enable_shared_from_this<WorkerStock> {
 public:
  explicit WorkerStock(Worker::Setup setup) : setup_(std::move(setup)) {}

  // Starts the first worker, and gives what it says that the plugin has, unchecked.
  absl::StatusOr<LoadReply> Open(const Cancellation& cancellation);

  // A worker for one call. It comes back when the last copy of the pointer goes, on any thread.
  absl::StatusOr<std::shared_ptr<Worker>> Lend(const Cancellation& cancellation);

  // Whether a worker may stay out after its call has computed, for the sake of its arena.
  bool CanSpareOne() const { return lent_ <= setup_.options.max_workers; }
  // Whether no two calls have overlapped of late.
  bool IsQuiet() const {
    return Clock::now() > last_overlap_.load() + std::chrono::milliseconds(10);
  }

  // Ends the workers that were not used since the previous call, but for one.
  void ReleaseIdle();

  BufferPool& budget() const { return setup_.budget; }

 private:
  std::unique_ptr<Worker> TakeIdle();
  void TakeBack(std::unique_ptr<Worker> worker);

  const Worker::Setup setup_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;  // The last used is last.
  size_t untouched_ = 0;                       // The fewest idle since the last ReleaseIdle.
  std::atomic<int> lent_ = 0;
  std::atomic<Clock::time_point> last_overlap_ = Clock::time_point::min();
};

}  // namespace opserve
