#include "opserve/shape_functions.h"

#include <algorithm>

#include "opserve/op_log.h"
#include "proto_registry/ge/state.h"

namespace opserve {
namespace {

// A scalar stands in for an unknown name, as in GetInputDesc.
const Tensor& InputOf(const ge::Operator& op, const std::string& name) {
  static const Tensor kScalar{.dtype = DType::kFloat};
  const auto* slot = ge::FindSlot(op.impl().inputs, name);
  return slot == nullptr ? kScalar : slot->tensor;
}

// The sizes that an axis may have, counting axes from the last; 1 beyond the rank.
DimRange RangeFromEnd(const Tensor& tensor, size_t from_end) {
  if (from_end >= tensor.shape.size()) return {1, 1};
  const size_t axis = tensor.shape.size() - 1 - from_end;
  if (const int64_t dim = tensor.shape[axis]; dim != kUnknownDim) return {dim, dim};
  return axis < tensor.ranges.size() ? tensor.ranges[axis] : DimRange{};
}

bool MayBeOne(DimRange range) { return range.min <= 1 && range.max != 0; }

// The sizes that broadcasting can give: those both allow, and either's own if the other may be 1.
std::optional<DimRange> Broadcast(DimRange a, DimRange b) {
  const auto top = [](DimRange range) { return static_cast<uint64_t>(range.max); };  // -1 is huge.
  const auto make = [](int64_t min, uint64_t max) {
    return DimRange{min, static_cast<int64_t>(max)};
  };
  if (a == DimRange{1, 1}) return b;
  if (b == DimRange{1, 1}) return a;
  if (MayBeOne(a) && MayBeOne(b)) return make(std::min(a.min, b.min), std::max(top(a), top(b)));
  if (MayBeOne(a)) return b;
  if (MayBeOne(b)) return a;
  const DimRange both = make(std::max(a.min, b.min), std::min(top(a), top(b)));
  if (static_cast<uint64_t>(both.min) > top(both)) return std::nullopt;
  return both;
}

std::optional<Tensor> Broadcast(const Tensor& a, const Tensor& b) {
  if (HasUnknownRank(a.shape) || HasUnknownRank(b.shape)) return Tensor{.shape = {kUnknownRank}};
  const size_t rank = std::max(a.shape.size(), b.shape.size());
  const bool has_ranges = !a.ranges.empty() || !b.ranges.empty();
  Tensor result;
  for (size_t from_end = rank; from_end-- > 0;) {
    const auto range = Broadcast(RangeFromEnd(a, from_end), RangeFromEnd(b, from_end));
    if (!range) return std::nullopt;
    result.shape.push_back(range->min == range->max ? range->min : kUnknownDim);
    if (has_ranges) result.ranges.push_back(*range);
  }
  return result;
}

void LogMismatch(const ge::Operator& op, const std::vector<std::string>& inputs) {
  std::string shapes;
  for (const std::string& name : inputs) {
    shapes +=
        (shapes.empty() ? "" : " with ") + name + " " + ShapeToString(InputOf(op, name).shape);
  }
  OpLog(OpLogLevel::kError,
        "cannot broadcast %s; counted from the last axis, dims must be equal or 1", shapes);
}

}  // namespace

ge::graphStatus InferSameAs(ge::Operator& op, const std::string& input, const std::string& output) {
  return op.UpdateOutputDesc(output, op.GetInputDesc(input));
}

ge::graphStatus InferBroadcastShape(ge::Operator& op, const std::vector<std::string>& inputs,
                                    const std::string& output) {
  std::optional<Tensor> result(std::in_place);
  for (const std::string& name : inputs) {
    result = Broadcast(*result, InputOf(op, name));
    if (!result) {
      LogMismatch(op, inputs);
      return ge::GRAPH_FAILED;
    }
  }
  auto* slot = ge::FindSlot(op.impl().outputs, output);
  if (slot == nullptr) return ge::GRAPH_FAILED;
  slot->tensor.shape = std::move(result->shape);
  slot->tensor.ranges = std::move(result->ranges);
  return ge::GRAPH_SUCCESS;
}

}  // namespace opserve
