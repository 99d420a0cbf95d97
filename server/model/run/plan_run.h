#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "server/model/run/step_log.h"

namespace opserve {

// One call's way through the steps of a plan.
class PlanRun {
 public:
  PlanRun(const Engine& engine, const Cancellation& cancellation, StepLog& log,
          std::shared_ptr<const Plan> plan, std::vector<Buffer> blocks)
      : engine_(engine),
        cancellation_(cancellation),
        log_(log),
        plan_(std::move(plan)),
        blocks_(std::move(blocks)) {}

  const Plan& plan() const { return *plan_; }
  const Cancellation& cancellation() const { return cancellation_; }
  const std::vector<Buffer>& blocks() const { return blocks_; }
  // A failure names the node.
  const absl::Status& status() const { return status_; }
  bool is_over() const { return !status_.ok() || next_ == plan_->steps.size(); }

  void RunToEnd() { RunUntil(/*stops_at_weights=*/false); }

  // Takes each to its end. They pass each step with shared weights together, and the others side
  // by side. REQUIRES: their plans begin at one place of one program.
  static void RunInLockstep(std::span<PlanRun* const> runs);

  // Unless it is over.
  void Fail(const absl::Status& status);

 private:
  const Plan::Step& next() const { return plan_->steps[next_]; }
  void RunUntil(bool stops_at_weights);
  // Gives the next step's outputs their memory. Nothing if the run has failed.
  std::optional<StepKernel::Operands> BeginStep();
  void EndStep(const StepKernel::Operands& operands);
  static void RunEarliestStep(std::span<PlanRun* const> runs);

  const Engine& engine_;
  const Cancellation& cancellation_;
  StepLog& log_;
  const std::shared_ptr<const Plan> plan_;
  std::vector<Buffer> blocks_;
  size_t next_ = 0;
  absl::Status status_;
  // Of the step that has begun.
  std::vector<Buffer> inputs_;
  std::vector<Buffer> outputs_;
  Clock::time_point began_;
};

}  // namespace opserve
