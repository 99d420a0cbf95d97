#include "server/plugins/worker_stock.h"

#include <algorithm>
#include <iterator>

namespace opserve {

absl::StatusOr<LoadReply> WorkerStock::Open(const Cancellation& cancellation) {
  OPSERVE_ASSIGN_OR_RETURN(std::unique_ptr<Worker> worker, Worker::Start(setup_));
  OPSERVE_ASSIGN_OR_RETURN(LoadReply loaded, worker->Load(cancellation));
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(worker));
  return loaded;
}

absl::StatusOr<std::shared_ptr<Worker>> WorkerStock::Lend(const Cancellation& cancellation) {
  std::unique_ptr<Worker> worker = TakeIdle();
  while (worker && worker->DiedWhileIdle()) worker = TakeIdle();
  if (!worker) {
    OPSERVE_ASSIGN_OR_RETURN(worker, Worker::Start(setup_));
    // Not cut short: if deadlines were shorter than a load, no worker would ever be ready.
    const Cancellation never;
    const absl::Status loaded =
        worker->Load(setup_.options.max_compute_time ? never : cancellation).status();
    if (!loaded.ok()) return Internal("a new worker did not start: ", loaded.message());
  }
  if (++lent_ > 1) last_overlap_ = Clock::now();
  return std::shared_ptr<Worker>(worker.release(), [stock = shared_from_this()](Worker* lent) {
    stock->TakeBack(std::unique_ptr<Worker>(lent));
  });
}

void WorkerStock::ReleaseIdle() {
  std::vector<std::unique_ptr<Worker>> surplus;
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return;
  const auto kept = idle_.begin() + static_cast<ptrdiff_t>(std::min(untouched_, idle_.size() - 1));
  surplus.assign(std::make_move_iterator(idle_.begin()), std::make_move_iterator(kept));
  idle_.erase(idle_.begin(), kept);
  untouched_ = idle_.size();
}

std::unique_ptr<Worker> WorkerStock::TakeIdle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Worker> worker = std::move(idle_.back());
  idle_.pop_back();
  untouched_ = std::min(untouched_, idle_.size());
  return worker;
}

void WorkerStock::TakeBack(std::unique_ptr<Worker> worker) {
  if (worker->is_retired()) worker.reset();
  if (worker) worker->arena().Clear();
  const std::lock_guard lock(mutex_);
  --lent_;
  if (worker) idle_.push_back(std::move(worker));
}

}  // namespace opserve
