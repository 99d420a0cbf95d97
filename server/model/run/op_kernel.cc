// Any registered built-in as a NodeKernel.
#include <algorithm>

#include "core/status.h"
#include "server/engine/cost.h"
#include "server/model/ir/inference.h"
#include "server/model/run/node_kernel.h"

namespace opserve {
namespace {

struct ShapedCall final : NodeKernel::Reshaped {
  std::span<const Tensor> outputs() const override { return bound.outputs.tensors; }
  std::span<const uint32_t> inputs_read() const override { return bound.values_read; }

  size_t HeapBytes() const override {
    size_t bytes = sizeof(*this);
    bytes += (bound.inputs.tensors.size() + bound.outputs.tensors.size()) * sizeof(Tensor);
    for (const auto& [name, attr] : bound.attrs) bytes += 2 * sizeof(attr) + AttrBytes(attr);
    return bytes;
  }

  BoundCall bound;  // Without data.
  int64_t block_count = 1;
};

class OpKernel final : public NodeKernel {
 public:
  explicit OpKernel(const ir::Node& node) : node_(node) {}

  std::string_view name() const override { return node_.op->prototype().op_type; }

  absl::StatusOr<std::shared_ptr<const Reshaped>> Reshape(
      const Engine& engine, std::vector<Tensor> inputs) const override {
    auto shaped = std::make_shared<ShapedCall>();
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

  void Run(const Engine& engine, std::span<Operands> calls) const override {
    for (Operands& call : calls) call.blocks = RunOne(engine, call);
  }

 private:
  Reshaped::Kind KindOf(const BoundCall& bound) const {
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

  absl::StatusOr<int64_t> RunOne(const Engine& engine, const Operands& operands) const {
    const auto& shaped = static_cast<const ShapedCall&>(operands.shaped);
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

  const ir::Node& node_;
};

}  // namespace

std::unique_ptr<const NodeKernel> CreateKernel(const ir::Node& node) {
  return std::make_unique<OpKernel>(node);
}

}  // namespace opserve
