#include "server/model/run/node_kernel.h"

#include <algorithm>

#include "core/status.h"
#include "server/engine/cost.h"
#include "server/model/ir/inference.h"

namespace opserve {

size_t NodeKernel::Reshaped::HeapBytes() const {
  size_t bytes = sizeof(*this);
  bytes += (bound.inputs.tensors.size() + bound.outputs.tensors.size()) * sizeof(Tensor);
  for (const auto& [name, attr] : bound.attrs) bytes += 2 * sizeof(attr) + AttrBytes(attr);
  return bytes;
}

absl::StatusOr<std::shared_ptr<const NodeKernel::Reshaped>> NodeKernel::Reshape(
    const Engine& engine, std::vector<Tensor> inputs) const {
  auto shaped = std::make_shared<Reshaped>();
  BoundCall& bound = shaped->bound;
  OPSERVE_ASSIGN_OR_RETURN(
      bound, engine.Infer(*node_.op, ir::CallOf(node_, std::move(inputs)), Cancellation()));
  for (Tensor& input : bound.inputs.tensors) input.data = {};
  shaped->kind = KindOf(bound);
  shaped->cost = EstimateCost(bound);
  if (shaped->kind == Reshaped::Kind::kComputes) {
    shaped->multiplications = CountMultiplications(bound);
    OPSERVE_ASSIGN_OR_RETURN(shaped->block_count, CountBlocks(bound, shaped->cost));
  }
  return shaped;
}

void NodeKernel::Run(const Engine& engine, std::span<Operands> calls) const {
  for (Operands& call : calls) call.blocks = RunOne(engine, call);
}

NodeKernel::Reshaped::Kind NodeKernel::KindOf(const BoundCall& bound) const {
  using enum Reshaped::Kind;
  const auto is_known = [](const Tensor& output) { return IsFullyKnown(output.shape); };
  if (!std::ranges::all_of(bound.outputs.tensors, is_known)) return kDependsOnData;
  if (node_.IsBuiltIn("Shape")) return kReadsOnlyShapes;
  if (node_.OnlyReshapes() || node_.IsBuiltIn("Bitcast")) return kSharesFirstInput;
  const OpInfo& info = bound.prototype->info;
  const bool is_up_to_kernel = info.allocates_outputs ||
                               info.shape_source == ShapeSource::kKernel ||
                               info.shape_source == ShapeSource::kKernelWithinRange;
  return is_up_to_kernel ? kDependsOnData : kComputes;
}

absl::StatusOr<int64_t> NodeKernel::RunOne(const Engine& engine, const Operands& operands) const {
  const auto& shaped = static_cast<const Reshaped&>(operands.shaped);
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<OpCode> code, node_.op->Begin(operands.cancellation));
  PreparedCall call = {node_.op, std::move(code), shaped.bound, shaped.cost, shaped.block_count};
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    call.bound.inputs.tensors[i].data = operands.inputs[i];
  }
  for (size_t i = 0; i < operands.outputs.size(); ++i) {
    call.bound.outputs.tensors[i].data = operands.outputs[i];
  }
  OPSERVE_ASSIGN_OR_RETURN(const OpResult result, engine.Execute(call, operands.cancellation));
  return result.stats.blocks;
}

}  // namespace opserve
