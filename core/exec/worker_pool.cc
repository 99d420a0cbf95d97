#include "core/exec/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <system_error>
#include <utility>

namespace opserve {
namespace {

// The pool in whose busy count this thread is included.
thread_local const WorkerPool* counted_in = nullptr;

// Lanes end at about 0.1 ms, 2 ms and 30 ms of work.
constexpr std::array<int64_t, 3> kLaneEnds = {1 << 20, 1 << 24, 1 << 28};
// The tasks that a stalled lane may come to run, for each thread.
constexpr int kMostTasksPerThread = 8;

size_t LaneIndex(int64_t cost) {
  return static_cast<size_t>(std::ranges::upper_bound(kLaneEnds, cost) - kLaneEnds.begin());
}

// Waits for what usually comes sooner than a thread could sleep and wake. Returns whether it did.
// It does not yield, which on a busy core would cost a whole time slice.
template <typename Condition, typename Patience>
bool SpinUntil(const Condition& holds, const Patience& is_patient) {
  constexpr std::chrono::microseconds kUsualSpin{50};
  constexpr std::chrono::microseconds kPatientSpin{1000};
  if (holds()) return true;
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < (is_patient() ? kPatientSpin : kUsualSpin)) {
    if (holds()) return true;
  }
  return false;
}

// The threads of a loop all want the lock at the same moments.
void LockSoon(std::unique_lock<std::mutex>& lock) {
  if (!SpinUntil([&] { return lock.try_lock(); }, std::false_type())) lock.lock();
}

}  // namespace

// One ParallelFor, on its caller's stack.
struct WorkerPool::Loop {
  const int64_t count;
  const absl::FunctionRef<void(int64_t)> block;
  std::atomic<int64_t> next = 0;
  std::atomic<int> helpers = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;

  bool HasBlocksLeft() const { return next.load(std::memory_order_relaxed) < count; }

  // Returns false if no block was left.
  bool RunOneBlock() {
    const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
    if (index >= count) return false;
    try {
      block(index);
    } catch (...) {
      next.store(count, std::memory_order_relaxed);
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    return true;
  }
};

int64_t WorkerPool::MostCostInLaneOf(int64_t cost) {
  const size_t lane = LaneIndex(cost);
  return lane < kLaneEnds.size() ? kLaneEnds[lane] - 1 : INT64_MAX;
}

WorkerPool::WorkerPool(int threads) : threads_(threads) {
  // The others start when needed. With this one, queued tasks run even if no more can be had.
  workers_.emplace_back([this] { Work(); });
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_arrived_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

WorkerPool::Load WorkerPool::load() const {
  const std::lock_guard lock(mutex_);
  Load load{.running = busy_};
  for (const Lane& lane : lanes_) load.queued += lane.waiting.size();
  return load;
}

void WorkerPool::Post(int64_t cost, Task task, const Cancellation* cancellation) {
  const std::lock_guard lock(mutex_);
  Enqueue(lanes_[LaneIndex(cost)], {std::move(task), cancellation, cost});
}

void WorkerPool::HurryCancelledTasks() {
  const std::lock_guard lock(mutex_);
  for (size_t index = 1; index < kLaneCount; ++index) {
    for (Queued& queued : std::exchange(lanes_[index].waiting, {})) {
      if (queued.cancellation == nullptr || queued.cancellation->Check().ok()) {
        lanes_[index].waiting.push_back(std::move(queued));
      } else {
        Enqueue(lanes_.front(), std::move(queued));
      }
    }
  }
}

void WorkerPool::RelieveStalledLanes(Clock::time_point now) {
  constexpr std::chrono::milliseconds kLongestStall{200};
  const std::lock_guard lock(mutex_);
  for (Lane& lane : lanes_) {
    if (lane.waiting.empty()) continue;
    if (!lane.stalled_since) lane.stalled_since = now;
    if (now < *lane.stalled_since + kLongestStall ||
        lane.running >= kMostTasksPerThread * threads_ || lane.admits_one_more) {
      continue;
    }
    const auto shortest = std::ranges::min_element(lane.waiting, {}, &Queued::cost);
    std::rotate(lane.waiting.begin(), shortest, shortest + 1);
    lane.admits_one_more = true;
    Wake(1);
  }
}

void WorkerPool::Enqueue(Lane& lane, Queued queued) {
  lane.waiting.push_back(std::move(queued));
  if (std::cmp_less_equal(lane.running + lane.waiting.size(), threads_)) Wake(1);
}

void WorkerPool::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> block) {
  if (count <= 1 || threads_ == 1) {
    for (int64_t i = 0; i < count; ++i) block(i);
    return;
  }
  Loop loop{.count = count, .block = block};
  const WorkerPool* const outer_pool = std::exchange(counted_in, this);
  const int newly_busy = outer_pool == this ? 0 : 1;

  std::unique_lock lock(mutex_, std::defer_lock);
  LockSoon(lock);
  loops_.push_back(&loop);
  busy_ += newly_busy;
  Wake(static_cast<int>(std::min<int64_t>(count - 1, threads_ - busy_)));
  lock.unlock();

  while (loop.RunOneBlock()) {
  }
  SpinUntil([&] { return loop.helpers == 0; },
            [this] { return engagements_ > 0 && busy_ <= threads_; });

  LockSoon(lock);
  std::erase(loops_, &loop);
  helper_left_.wait(lock, [&] { return loop.helpers == 0; });
  busy_ -= newly_busy;
  if (newly_busy > 0 && !loops_.empty()) Wake(1);  // Another loop may use the core.
  lock.unlock();

  counted_in = outer_pool;
  if (loop.failure) std::rethrow_exception(loop.failure);
}

bool WorkerPool::RunOneTask(std::unique_lock<std::mutex>& lock) {
  for (Lane& lane : lanes_) {
    if (lane.waiting.empty() || (lane.running >= threads_ && !lane.admits_one_more)) continue;
    lane.admits_one_more = false;
    lane.stalled_since.reset();
    Task task = std::move(lane.waiting.front().task);
    lane.waiting.pop_front();
    ++lane.running;
    ++busy_;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --busy_;
    --lane.running;
    // This thread turns to the shortest lane next, which may not be the one that it freed.
    const bool shorter_waits = std::any_of(
        lanes_.data(), &lane, [](const Lane& shorter) { return !shorter.waiting.empty(); });
    if (shorter_waits && !lane.waiting.empty()) Wake(1);
    return true;
  }
  return false;
}

bool WorkerPool::HelpOneLoop(std::unique_lock<std::mutex>& lock) {
  if (busy_ >= threads_) return false;
  Loop* neediest = nullptr;
  for (Loop* loop : loops_) {
    if (loop->HasBlocksLeft() && (neediest == nullptr || loop->helpers < neediest->helpers)) {
      neediest = loop;
    }
  }
  if (neediest == nullptr) return false;
  ++neediest->helpers;
  ++busy_;
  lock.unlock();
  // Steps back when a new task has taken the core.
  while (neediest->RunOneBlock() && busy_.load(std::memory_order_relaxed) <= threads_) {
  }
  LockSoon(lock);
  --busy_;
  if (--neediest->helpers == 0) helper_left_.notify_all();
  return true;
}

void WorkerPool::Wake(int count) {
  const size_t most_workers = kLaneCount * kMostTasksPerThread * static_cast<size_t>(threads_);
  for (; count > 0; --count) {
    if (sleeping_ > 0) {
      --sleeping_;
      if (++wakeups_ > spinning_) work_arrived_.notify_one();
    } else if (!stopping_ && workers_.size() < most_workers) {
      try {
        workers_.emplace_back([this] { Work(); });
      } catch (const std::system_error&) {
        return;  // At the system's limit on threads; those that exist will get to the work.
      }
    }
  }
}

void WorkerPool::Work() {
  pthread_setname_np(pthread_self(), "opserve-worker");
  counted_in = this;
  std::unique_lock lock(mutex_);
  while (true) {
    bool has_helped = false;
    while (true) {
      if (RunOneTask(lock)) continue;
      if (!HelpOneLoop(lock)) break;
      has_helped = true;
    }
    if (stopping_) return;
    // A kernel often has several loops, and a graph several kernels.
    Rest(lock, /*expects_work=*/has_helped || (engagements_ > 0 && busy_ + spinning_ < threads_));
  }
}

void WorkerPool::Rest(std::unique_lock<std::mutex>& lock, bool expects_work) {
  ++sleeping_;
  if (expects_work) {
    const int spinners = ++spinning_;
    lock.unlock();
    SpinUntil([this] { return wakeups_ > 0; },
              [&] { return engagements_ > 0 && busy_ + spinners <= threads_; });
    LockSoon(lock);
    --spinning_;
  }
  work_arrived_.wait(lock, [this] { return wakeups_ > 0 || stopping_; });
  if (wakeups_ > 0) {
    --wakeups_;
  } else {
    --sleeping_;
  }
}

}  // namespace opserve
