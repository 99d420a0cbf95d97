#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/model/run/loop_state.h"
#include "server/model/run/plan.h"
#include "server/model/run/plan_cache.h"

namespace opserve {

// How far one program of a call has come.
class Frame {
 public:
  // What a frame needs to make plans and programs.
  struct Context {
    const Engine& engine;
    PlanCache& cache;
    const Cancellation& cancellation;
    bool has_planned = false;  // Something was not in the cache.
  };

  Frame(std::shared_ptr<const Program> program, std::vector<Tensor> inputs);

  bool is_done() const { return position_ == program_->code().size(); }
  const Program& program() const { return *program_; }
  size_t position() const { return position_; }
  const Program::Instruction& next() const { return program_->code()[position_]; }

  // These two are for the next node: a built-in's, and a postponed one.
  absl::StatusOr<std::shared_ptr<const Plan>> FindPlan(Context& context) const;
  absl::StatusOr<std::shared_ptr<const Program>> FindPostponed(Context& context) const;

  // The blocks that a plan starts with, and what follows its last step.
  std::vector<Buffer> BeginPlan(const Plan& plan);
  void EndPlan(const Plan& plan, const std::vector<Buffer>& blocks);

  // For a node without a plan. The last user gets the only copy, which a plugin may then write to.
  std::vector<Tensor> TakeInputs(size_t position);
  // Goes past the next node. Fails if the outputs are not as they were described while loading.
  absl::Status EndNode(std::vector<Tensor> outputs);

  // REQUIRES: is_done().
  std::vector<Tensor> Outputs() const;

  std::optional<LoopState> loop;  // While the next node is a Loop that has begun.

 private:
  const Tensor& At(ir::ValueId value) const;
  void Store(ir::ValueId value, Tensor tensor, size_t first_user);
  std::string KeyOf(const Dependencies& dependencies) const;

  std::shared_ptr<const Program> program_;
  size_t position_ = 0;
  LiveValues live_;
};

// The memory of a tensor that a plan has placed.
inline Buffer MemoryAt(const Plan::Place& place, const std::vector<Buffer>& blocks) {
  return place.block < 0 ? place.constant : blocks[place.block].Slice(0, place.bytes);
}

}  // namespace opserve
