#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "core/exec/worker_pool.h"

namespace opserve {

// Lines up the calls that replace a resident tensor which they read, so that each sees the result
// of the one before. A call that waits takes no thread. Thread-safe.
class UpdateTurns {
 public:
  using Names = std::set<std::string>;
  // The next call's turn comes when this goes.
  using Turn = std::shared_ptr<void>;
  using Start = absl::AnyInvocable<void(absl::StatusOr<Turn>)>;

  // It must outlive its turns.
  UpdateTurns(WorkerPool& pool, size_t most_waiting) : pool_(pool), most_waiting_(most_waiting) {}

  // Calls `start` once no earlier call updates any of `names`: at once, or later on the pool.
  void Await(Names names, const Cancellation& cancellation, Start start);

  // Starts the calls whose turn has come, and fails those that were cancelled.
  void Advance();

 private:
  struct Waiter {
    Names names;
    const Cancellation* cancellation;
    Start start;
  };

  // REQUIRES: `mutex_`.
  Turn Take(Names names);

  WorkerPool& pool_;
  const size_t most_waiting_;
  std::mutex mutex_;
  Names taken_;
  std::list<Waiter> waiting_;
};

}  // namespace opserve
