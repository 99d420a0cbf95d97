#pragma once

#include <map>
#include <optional>

#include "absl/container/node_hash_map.h"
#include "server/model/fusions/fusion.h"
#include "server/model/run/plan.h"

namespace opserve {

// A plan in the making: where its values lie, and the steps that put them there.
class PlanWriter final : public Fusion::Site {
 public:
  using Reshaped = std::shared_ptr<const NodeKernel::Reshaped>;

  struct Value {
    Tensor tensor;           // With data if it is constant, or small and there already.
    Plan::Place place = {};  // Nowhere while its group waits, nor ever if it stays inside that.
    // Whether nodes that use it may be run now. For a live value, that ties the plan to its data.
    bool is_fixed = false;
    std::optional<ir::ValueId> origin = std::nullopt;  // The live value whose data it has.
    Layout layout = Layout::kPlain;
    std::optional<Plan::Place> converted = std::nullopt;  // In the other layout.
  };

  // `used` is as for MakePlan.
  PlanWriter(const Engine& engine, const Program& program, const LiveValues& live,
             std::map<ir::ValueId, bool>& used)
      : engine_(engine), program_(program), live_(live), used_(used) {}

  Plan& plan() { return plan_; }

  Value& Find(ir::ValueId value);
  void Set(ir::ValueId id, Value value);
  void SetFixed(ir::ValueId id, Tensor tensor);
  void NoteRead(ir::ValueId value);

  const Tensor& Describe(ir::ValueId value) override { return Find(value).tensor; }
  Layout LayoutOf(ir::ValueId value) override { return Find(value).layout; }

  // May add a step, which counts for `user`.
  absl::StatusOr<Plan::Place> PlaceIn(Layout layout, ir::ValueId value, const ir::Node& user);

  // Gives the node's outputs their places. `step` has all else.
  absl::Status AddStep(Plan::Step step, Layout layout);

  // Ends the plan before `end`.
  absl::StatusOr<Plan> Finish(size_t begin, size_t end) &&;

 private:
  Plan::Place NewBlock(size_t bytes);
  void Append(Plan::Step step);

  const Engine& engine_;
  const Program& program_;
  const LiveValues& live_;
  std::map<ir::ValueId, bool>& used_;
  absl::node_hash_map<ir::ValueId, Value> values_;
  Plan plan_;
};

}  // namespace opserve
