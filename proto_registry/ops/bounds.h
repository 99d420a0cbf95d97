// Shapes that are only partly known, and arithmetic on them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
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

using Dims = std::vector<Bounds>;

constexpr Bounds Exactly(int64_t value) { return {value, value}; }

// These give nothing if the result cannot be a dim.
std::optional<Bounds> Plus(Bounds dim, Bounds more);
std::optional<Bounds> Minus(Bounds dim, int64_t less);       // REQUIRES: less >= 0.
std::optional<Bounds> Times(Bounds dim, int64_t factor);     // REQUIRES: factor >= 0.
std::optional<Bounds> Divided(Bounds dim, int64_t divisor);  // Evenly. REQUIRES: divisor > 0.

// Nothing if no value is within both.
std::optional<Bounds> Intersect(Bounds a, Bounds b);

// These narrow the first to what `other` allows too. False if that is nothing.
bool Unify(Bounds& dim, Bounds other);
bool Unify(Dims& dims, const Dims& other);

bool HasUnknownRank(const TensorDesc& desc);

// One for each dim. REQUIRES: the rank is known.
Dims DimBounds(const TensorDesc& desc);

Bounds ElementCountBounds(const TensorDesc& desc);

// The reverse of DimBounds.
TensorDesc DescWithin(const Dims& dims, DataType dtype);
TensorDesc DescOfUnknownRank(DataType dtype);

// No dims stand for an unknown rank.
TensorDesc DescOf(const std::optional<Dims>& dims, DataType dtype);

// A vector whose length the kernel sets, even if `length` leaves it no choice.
TensorDesc DescOfDynamicVector(Bounds length, DataType dtype);

// For messages: "float32", "[2,3]", and "[2,?,0..5]" where dims are unknown.
std::string ToString(DataType dtype);
std::string ToString(const std::vector<int64_t>& values);
std::string ShapeToString(const TensorDesc& desc);
std::string DimsToString(const Dims& dims);

}  // namespace ge
