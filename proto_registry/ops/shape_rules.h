// What the built-in shape functions and verifiers share. Those that fail have logged why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/operator.h"

namespace ge {

// Inclusive bounds on a dim or a count. A known one has equal bounds.
struct Bounds {
  static constexpr int64_t kUnbounded = INT64_MAX;

  int64_t min = 0;
  int64_t max = kUnbounded;

  bool IsKnown() const { return min == max; }
  bool Contains(int64_t value) const { return min <= value && value <= max; }
};

// Nothing if no value is within both.
std::optional<Bounds> Intersect(Bounds a, Bounds b);

bool HasUnknownRank(const TensorDesc& desc);

// One for each dim. REQUIRES: the rank is known.
std::vector<Bounds> DimBounds(const TensorDesc& desc);

Bounds ElementCountBounds(const TensorDesc& desc);

// The reverse of DimBounds.
TensorDesc DescWithin(const std::vector<Bounds>& dims, DataType dtype);
TensorDesc DescOfUnknownRank(DataType dtype);

// A vector whose length the kernel sets, even if `length` leaves it no choice.
TensorDesc DescOfDynamicVector(Bounds length, DataType dtype);

// For messages: "float32", "[2,3]", and "[2,?,0..5]" where dims are unknown.
std::string ToString(DataType dtype);
std::string ToString(const std::vector<int64_t>& values);
std::string ShapeToString(const TensorDesc& desc);

// Fails unless the axes are distinct and in [-rank, rank). `field` says where they came from.
graphStatus CheckAxes(const char* field, const std::vector<int64_t>& axes, int64_t rank);

// The values of an int32 or int64 input, if they are known.
std::optional<std::vector<int64_t>> ReadIntegers(const Operator& op, const std::string& input);

// For operators with the inputs x1 and x2 and the output y.
graphStatus VerifySameDType(const Operator& op);
graphStatus InferBroadcastArithmetic(Operator& op);  // y has the inputs' dtype.
graphStatus InferBroadcastComparison(Operator& op);  // y is bool.

}  // namespace ge
