#include "server/engine/inference.h"

#include <algorithm>

#include "core/status.h"

namespace opserve {
namespace {

// Shape functions often set only a shape, where the dtype is evident.
DType EvidentDType(const Port& port, const BoundCall& call) {
  const std::vector<DType> allowed = port.dtypes.ToVector();
  if (allowed.size() == 1) return allowed.front();
  const std::vector<Tensor>& inputs = call.inputs.tensors;
  const bool follows_input = !inputs.empty() && port.dtypes.Contains(inputs.front().dtype);
  return follows_input ? inputs.front().dtype : DType::kUndefined;
}

// Shape functions give a range for every dim, or for the unknown dims alone, or pass on ranges
// that belong to another shape. They also write (1, n) where n may be 0.
void NormalizeRanges(Tensor& output) {
  const std::vector<DimRange> given = std::exchange(output.ranges, {});
  const auto unknown = static_cast<size_t>(std::ranges::count(output.shape, kUnknownDim));
  const bool covers_all = given.size() == output.shape.size();
  if (unknown == 0 || (!covers_all && given.size() != unknown)) return;
  auto next = given.begin();
  for (const int64_t dim : output.shape) {
    DimRange range = {dim, dim};
    if (dim == kUnknownDim) {
      range.max = std::max(next->max, kUnknownDim);
      range.min = std::max<int64_t>(range.max < 0 ? next->min : std::min(next->min, range.max), 0);
    }
    if (covers_all || dim == kUnknownDim) ++next;
    output.ranges.push_back(range);
  }
}

// Lets a declaration settle what inference left open.
absl::Status MergeDeclaration(const Tensor& declared, Tensor& output) {
  if (declared.dtype == DType::kUndefined) return absl::OkStatus();
  const bool refines = ShapeMatches(output.shape, declared.shape);
  if (declared.dtype != output.dtype || !(refines || ShapeMatches(declared.shape, output.shape))) {
    return InvalidArgument("is declared as ", TypeAndShape(declared), ", but inferred as ",
                           TypeAndShape(output));
  }
  // A kernel may fill all of an inferred range, so a declaration must not narrow one.
  if (refines && output.ranges.empty()) {
    output.shape = declared.shape;
    output.ranges = declared.ranges;
  }
  return absl::OkStatus();
}

absl::Status CheckOutput(const Port& port, const BoundCall& call, const Tensor* declared,
                         Tensor& output) {
  if (output.dtype == DType::kUndefined) output.dtype = EvidentDType(port, call);
  if (output.dtype == DType::kUndefined) {
    return InvalidArgument("its dtype cannot be inferred; declare the outputs in the request");
  }
  if (!port.dtypes.Contains(output.dtype)) {
    return InvalidArgument("would have dtype ", DTypeName(output.dtype), ", which is not one of ",
                           port.dtypes.ToString());
  }
  // A shape function may well pass on a bad shape that came in an input's values.
  OPSERVE_RETURN_IF_ERROR(WithContext("as inferred", CheckPartialShape(output.shape)));
  NormalizeRanges(output);
  return declared == nullptr ? absl::OkStatus() : MergeDeclaration(*declared, output);
}

}  // namespace

absl::Status InferOutputs(const Op& op, BoundCall& call) {
  std::vector<Tensor>& outputs = call.outputs.tensors;
  const bool any_declared = std::ranges::any_of(
      outputs, [](const Tensor& output) { return output.dtype != DType::kUndefined; });
  const std::vector<Tensor> declared = any_declared ? outputs : std::vector<Tensor>();
  OPSERVE_RETURN_IF_ERROR(op.Infer(call));

  size_t index = 0;
  for (size_t port = 0; port < call.prototype->outputs.size(); ++port) {
    for (uint32_t i = 0; i < call.outputs.count_by_port[port]; ++i, ++index) {
      const absl::Status status =
          CheckOutput(call.prototype->outputs[port], call,
                      any_declared ? &declared[index] : nullptr, outputs[index]);
      if (!status.ok()) return WithContext(Cat("output \"", outputs[index].name, "\""), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace opserve
