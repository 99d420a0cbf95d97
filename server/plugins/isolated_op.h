#pragma once

#include <memory>
#include <vector>

#include "server/engine/op.h"
#include "server/plugins/library.h"
#include "server/plugins/worker_call.h"
#include "server/plugins/worker_stock.h"

namespace opserve {

// An operator whose code runs in worker processes.
class IsolatedOp final : public Op {
 public:
  IsolatedOp(LoadedOp loaded, std::shared_ptr<WorkerStock> stock, WorkerPool* threads)
      : loaded_(std::move(loaded)), stock_(std::move(stock)), threads_(threads) {}

  const Prototype& prototype() const override { return loaded_.prototype; }
  bool is_built_in() const override { return false; }
  bool has_shape_function() const override { return loaded_.has_shape_function; }
  WorkerPool* waiting_threads() const override { return threads_; }

  absl::StatusOr<std::shared_ptr<OpCode>> Begin(const Cancellation& cancellation) const override {
    return BeginInWorker(cancellation);
  }
  absl::StatusOr<std::shared_ptr<WorkerCall>> BeginInWorker(const Cancellation& cancellation) const;

 private:
  const LoadedOp loaded_;
  const std::shared_ptr<WorkerStock> stock_;
  WorkerPool* const threads_;
  mutable ShapeGuesses guesses_;
};

// Has a first worker load the plugin, and checks what that describes. Each operator is an
// IsolatedOp. `threads` may be null if they will only be run, never submitted.
absl::StatusOr<PluginContents> LoadIsolated(const std::shared_ptr<WorkerStock>& stock,
                                            WorkerPool* threads, const Cancellation& cancellation);

// Whether a prototype that came from another process is one that REG_OP could have made.
bool IsWellFormed(const Prototype& prototype);

}  // namespace opserve
