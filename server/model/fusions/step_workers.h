#pragma once

#include "kernels/loops/workers.h"
#include "server/engine/engine.h"

namespace opserve {

// The pool and the budget, for one call's step. Each thread begins with its own stretch of a loop,
// so that it meets the data which it left in its cache, and only then helps the others.
class StepWorkers final : public aicpu::Workers {
 public:
  StepWorkers(const Engine& engine, const Cancellation& cancellation)
      : engine_(engine), cancellation_(cancellation) {}

  bool ForEach(int64_t count, int64_t item_cost, int64_t scratch_bytes, Work work) const override;
  bool ShouldStop() const override { return !cancellation_.Check().ok(); }
  int threads() const override { return engine_.pool().threads(); }

  // Null if it is refused, which fails the step.
  Buffer Allocate(size_t bytes) const;

  // The most blocks that a loop had, or why the step did not finish.
  absl::StatusOr<int64_t> Outcome() const;

 private:
  const Engine& engine_;
  const Cancellation& cancellation_;
  mutable absl::Status refusal_;
  mutable int64_t most_blocks_ = 1;
};

}  // namespace opserve
