#include "server/engine/inference.h"

#include <algorithm>

#include "core/status.h"
#include "server/engine/call_memory.h"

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

bool MayBe(const Tensor& inferred, size_t axis, int64_t dim) {
  if (dim == kUnknownDim) return true;
  if (inferred.shape[axis] != kUnknownDim) return inferred.shape[axis] == dim;
  if (inferred.ranges.empty()) return true;
  const auto [min, max] = inferred.ranges[axis];
  return dim >= min && (max == kUnknownDim || dim <= max);
}

absl::Status CheckDeclaration(const Tensor& declared, const Tensor& inferred) {
  if (declared.dtype == DType::kUndefined) return absl::OkStatus();
  bool agrees = declared.dtype == inferred.dtype;
  if (!HasUnknownRank(declared.shape) && !HasUnknownRank(inferred.shape)) {
    agrees &= declared.shape.size() == inferred.shape.size();
    for (size_t axis = 0; agrees && axis < declared.shape.size(); ++axis) {
      agrees = MayBe(inferred, axis, declared.shape[axis]);
    }
  }
  if (agrees) return absl::OkStatus();
  return InvalidArgument("is declared as ", TypeAndShape(declared), ", but inferred as ",
                         TypeAndShape(inferred));
}

// A kernel relies on its shape function, so nothing that the client declared may show through it.
std::vector<Tensor> TakeDeclarations(std::vector<Tensor>& outputs) {
  const auto is_declared = [](const Tensor& output) { return output.dtype != DType::kUndefined; };
  if (std::ranges::none_of(outputs, is_declared)) return {};
  std::vector<Tensor> declared = outputs;
  for (Tensor& output : outputs) output = {.name = output.name, .shape = {kUnknownRank}};
  return declared;
}

// A plugin's shape function may leave open what its kernel needs. A built-in's never does.
void FillGaps(const Tensor& declared, Tensor& output) {
  if (output.dtype == DType::kUndefined) output.dtype = declared.dtype;
  const bool is_bounded =
      !output.ranges.empty() &&
      std::ranges::none_of(output.ranges, [](DimRange range) { return range.max < 0; });
  if (!is_bounded && declared.dtype != DType::kUndefined && IsFullyKnown(declared.shape) &&
      ShapeMatches(output.shape, declared.shape)) {
    output.shape = declared.shape;
  }
}

absl::Status CheckOutput(const Port& port, const Tensor* declared, Tensor& output) {
  if (output.dtype == DType::kUndefined) {
    return InvalidArgument("its dtype is neither inferred nor declared", kHowToDescribeOutputs);
  }
  if (!port.dtypes.Contains(output.dtype)) {
    return InvalidArgument("would have dtype ", DTypeName(output.dtype), ", which is not one of ",
                           port.dtypes.ToString());
  }
  // A shape function may well pass on a bad shape that came in an input's values.
  OPSERVE_RETURN_IF_ERROR(WithContext("as inferred", CheckPartialShape(output.shape)));
  NormalizeRanges(output);
  return declared == nullptr ? absl::OkStatus() : CheckDeclaration(*declared, output);
}

}  // namespace

absl::Status InferOutputs(const Op& op, OpCode& code, BoundCall& call, bool may_guess) {
  std::vector<Tensor>& outputs = call.outputs.tensors;
  std::vector<Tensor> declared;
  if (op.has_shape_function()) declared = TakeDeclarations(outputs);
  const bool has_guessed =
      may_guess && op.has_shape_function() && declared.empty() && code.Guess(call);
  if (!has_guessed) OPSERVE_RETURN_IF_ERROR(code.Infer(call));

  size_t index = 0;
  for (size_t port = 0; port < call.prototype->outputs.size(); ++port) {
    for (uint32_t i = 0; i < call.outputs.count_by_port[port]; ++i, ++index) {
      Tensor& output = outputs[index];
      if (output.dtype == DType::kUndefined) {
        output.dtype = EvidentDType(call.prototype->outputs[port], call);
      }
      if (!declared.empty() && !op.is_built_in()) FillGaps(declared[index], output);
      const absl::Status status = CheckOutput(
          call.prototype->outputs[port], declared.empty() ? nullptr : &declared[index], output);
      if (!status.ok()) return WithContext(Cat("output \"", output.name, "\""), status);
    }
  }
  return absl::OkStatus();
}

}  // namespace opserve
