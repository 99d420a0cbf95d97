#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "core/exec/cancellation.h"
#include "core/exec/parallel.h"

namespace opserve {

// The process's compute threads. Thread-safe; idle threads sleep.
//
// Tasks queue in lanes by their cost, and each lane runs up to `threads` of them at once. A task
// thus waits only for others of about its size, even when a long one never yields: while lanes
// overlap, the operating system shares the cores among them.
class WorkerPool final : public Parallel {
 public:
  // Must not throw.
  using Task = absl::AnyInvocable<void()>;

  struct Load {
    size_t queued = 0;
    int running = 0;
  };

  // While one lives, loops follow one another closely, so threads that have a core to themselves
  // stay awake between them.
  class Engagement {
   public:
    explicit Engagement(WorkerPool& pool) : pool_(pool) { ++pool_.engagements_; }
    Engagement(const Engagement&) = delete;
    Engagement& operator=(const Engagement&) = delete;
    ~Engagement() { --pool_.engagements_; }

   private:
    WorkerPool& pool_;
  };

  // For tasks whose size nobody knows. They share a lane, which is not the shortest.
  static constexpr int64_t kUnknownCost = int64_t{1} << 20;

  // The most that a task may cost and still share a lane with one of this cost.
  static int64_t MostCostInLaneOf(int64_t cost);

  // REQUIRES: threads >= 1.
  explicit WorkerPool(int threads);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  // Runs the tasks that are still queued first.
  ~WorkerPool() override;

  int threads() const override { return threads_; }
  Load load() const;

  // Runs `task` later, on a pool thread. `cost` is its rough size, in vectorized additions.
  // A `cancellation` must live until the task has begun, and make it end at once.
  void Post(int64_t cost, Task task, const Cancellation* cancellation = nullptr);

  // Moves cancelled tasks to the shortest lane, so that what they hold is not kept for as long as
  // the tasks before them take.
  void HurryCancelledTasks();

  // Costs are estimates, so a short task may wait behind long ones. Where a lane has begun none
  // for a while, this lets the one that looks shortest begin beside them. Call it now and then.
  void RelieveStalledLanes(Clock::time_point now = Clock::now());

  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> block) override;

 private:
  struct Loop;
  struct Queued {
    Task task;
    const Cancellation* cancellation;
    int64_t cost;
  };
  struct Lane {
    std::deque<Queued> waiting;
    bool admits_one_more = false;
    std::optional<Clock::time_point> stalled_since;  // When it was first seen to begin none.
    int running = 0;
  };
  static constexpr size_t kLaneCount = 4;

  // All of these need `mutex_`; those given the lock release it while they work.
  bool RunOneTask(std::unique_lock<std::mutex>& lock);
  bool HelpOneLoop(std::unique_lock<std::mutex>& lock);
  void Rest(std::unique_lock<std::mutex>& lock, bool expects_work);
  void Enqueue(Lane& lane, Queued queued);
  void Wake(int count);

  void Work();

  const int threads_;
  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  std::array<Lane, kLaneCount> lanes_;
  std::vector<Loop*> loops_;
  std::vector<std::thread> workers_;
  int sleeping_ = 0;              // Workers that wait and have not been sent a wake-up.
  int spinning_ = 0;              // Workers that will see a wake-up without being notified.
  std::atomic<int> wakeups_ = 0;  // Sent and not yet taken. Changed under `mutex_`.
  bool stopping_ = false;
  // Threads in a task or a loop. Changed under `mutex_`; helpers read it between blocks.
  std::atomic<int> busy_ = 0;
  std::atomic<int> engagements_ = 0;
};

}  // namespace opserve
