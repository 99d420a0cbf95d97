// What the numeric families ask about their operands.
#pragma once

#include <optional>

#include "core/element.h"
#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

inline bool HoldsIntegers(Val x) {
  return KindOf(x.dtype()) == DTypeKind::kSigned || KindOf(x.dtype()) == DTypeKind::kUnsigned;
}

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

// `axis` and those after it. Asks for the rank, unless it is -1.
inline Integers TrailingAxesFrom(Val x, int64_t axis) {
  return axis == -1 ? Integers{-1} : ir::Sequence(x.Axis(axis) - x.rank(), 0);
}

}  // namespace opserve::onnx
