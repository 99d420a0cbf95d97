// What several families ask about their operands, or check.
#pragma once

#include <algorithm>
#include <optional>

#include "core/element.h"
#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

inline bool HoldsIntegers(Val x) { return IsInteger(x.dtype()); }

inline bool HoldsNarrowFloats(Val x) {
  return x.dtype() == DType::kFloat16 || x.dtype() == DType::kBfloat16;
}

// The value of a real constant with one element. Never postpones.
inline std::optional<double> SoleNumberOf(Val x) {
  const Tensor& tensor = x.known().tensor;
  if (!tensor.data || ElementCount(tensor.shape) != 1) return std::nullopt;
  const Element element = LoadElement(tensor.dtype, tensor.data.data());
  if (const auto* const number = std::get_if<double>(&element)) return *number;
  if (const auto* const number = std::get_if<int64_t>(&element))
    return static_cast<double>(*number);
  return std::nullopt;
}

// Whether x is a constant of integers, none of them below `least`. Never postpones.
inline bool IsKnownAtLeast(Val x, int64_t least) {
  const Tensor& tensor = x.known().tensor;
  if (!tensor.data) return false;
  const auto is_enough = [least](int64_t each) { return each >= least; };
  if (tensor.dtype == DType::kInt32)
    return std::ranges::all_of(tensor.data.As<int32_t>(), is_enough);
  return tensor.dtype == DType::kInt64 && std::ranges::all_of(tensor.data.As<int64_t>(), is_enough);
}

// `result`, unless its other operands have broadcast x to a larger shape, which is refused.
inline Val InShapeOf(Val x, Val result) {
  const bool is_plain = x.known().has_rank() && result.known().dims == x.known().dims;
  return is_plain && result.known().has_rank() ? result : ir::Reshape(result, ir::ShapeOf(x));
}

// As a column. Gathering refuses a length that is out of range.
inline Val CheckedSequenceLengths(Val given, Val steps, Val batch) {
  const Val lengths = ir::Cast(ir::ReshapeJoined(given, {batch, ir::Ints({1})}), DType::kInt64);
  return ir::Gather(ir::Iota(steps + 1), ir::Select(ir::Less(lengths, 0.0), steps + 1, lengths), 0);
}

// `axis` and those after it. Asks for the rank, unless it is -1.
inline Integers TrailingAxesFrom(Val x, int64_t axis) {
  return axis == -1 ? Integers{-1} : ir::Sequence(x.Axis(axis) - x.rank(), 0);
}

}  // namespace opserve::onnx
