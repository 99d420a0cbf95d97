#include "server/model/run/plan_run.h"

#include <algorithm>

#include "core/status.h"
#include "server/model/run/frame.h"

namespace opserve {

void PlanRun::Fail(const absl::Status& status) {
  if (!is_over()) status_ = WithContext(next().node->source->citation, status);
}

std::optional<StepKernel::Operands> PlanRun::BeginStep() {
  const Plan::Step& step = next();
  began_ = log_.NowIfTimed();
  for (const Plan::Place& input : step.inputs) inputs_.push_back(MemoryAt(input, blocks_));
  for (const Plan::Place& output : step.outputs) {
    if (!blocks_[output.block]) {
      absl::StatusOr<Buffer> block = engine_.allocator().Allocate(plan_->block_bytes[output.block]);
      if (!block.ok()) {
        const Tensor& described = step.described->outputs()[outputs_.size()];
        Fail(WithContext(Cat(step.node->op->prototype().op_type, ": output \"", described.name,
                             "\" ", TypeAndShape(described)),
                         block.status()));
        return std::nullopt;
      }
      blocks_[output.block] = *std::move(block);
    }
    outputs_.push_back(MemoryAt(output, blocks_));
  }
  return StepKernel::Operands{*step.shaped, inputs_, outputs_, cancellation_};
}

void PlanRun::EndStep(const StepKernel::Operands& operands) {
  if (!operands.blocks.ok()) return Fail(operands.blocks.status());
  const Plan::Step& step = next();
  log_.Record(*step.node, &step, began_, log_.NowIfTimed(), *operands.blocks);
  inputs_.clear();
  outputs_.clear();
  for (const int32_t block : step.blocks_to_free) blocks_[block] = {};
  ++next_;
}

void PlanRun::RunUntil(bool stops_at_weights) try {
  while (!is_over() && !(stops_at_weights && next().kernel->SharedWeights() > 0)) {
    std::optional<StepKernel::Operands> operands = BeginStep();
    if (!operands) return;
    next().kernel->Run(engine_, {&*operands, 1});
    EndStep(*operands);
  }
} catch (const std::bad_alloc&) {
  Fail(ResourceExhausted("the server ran out of memory"));
}

// Plans for other shapes may have other steps, so some runs may be ahead.
void PlanRun::RunEarliestStep(std::span<PlanRun* const> runs) {
  const auto place_of = [](const PlanRun* run) { return run->next().node; };
  const PlanRun& earliest = *std::ranges::min(runs, {}, place_of);
  const StepKernel& kernel = *earliest.next().kernel;
  std::vector<PlanRun*> begun;
  std::vector<StepKernel::Operands> calls;
  for (PlanRun* const run : runs) {
    if (run->next().kernel != &kernel) continue;
    if (std::optional<StepKernel::Operands> operands = run->BeginStep()) {
      begun.push_back(run);
      calls.push_back(*std::move(operands));
    }
  }
  kernel.Run(earliest.engine_, calls);
  for (size_t i = 0; i < begun.size(); ++i) begun[i]->EndStep(calls[i]);
}

void PlanRun::RunInLockstep(std::span<PlanRun* const> runs) try {
  WorkerPool& pool = runs.front()->engine_.pool();
  std::vector<PlanRun*> going(runs.begin(), runs.end());
  for (PlanRun* const run : runs) run->log_.RecordGroup(std::ssize(runs));
  const auto is_between_weights = [](const PlanRun* run) {
    return !run->is_over() && run->next().kernel->SharedWeights() == 0;
  };
  while (true) {
    if (std::ranges::any_of(going, is_between_weights)) {
      pool.ParallelFor(std::ssize(going),
                       [&](int64_t i) { going[i]->RunUntil(/*stops_at_weights=*/true); });
    }
    std::erase_if(going, [](const PlanRun* run) { return run->is_over(); });
    if (going.empty()) return;
    RunEarliestStep(going);
  }
} catch (const std::bad_alloc&) {
  for (PlanRun* const run : runs) run->Fail(ResourceExhausted("the server ran out of memory"));
}

}  // namespace opserve
