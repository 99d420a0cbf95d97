#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/dtype.h"

namespace opserve {

// A shape, outermost axis first. Empty for a scalar.
using Dims = absl::InlinedVector<int64_t, 6>;
using DimsView = std::span<const int64_t>;

// During inference a dim may be unknown, and the shape {kUnknownRank} has unknown rank.
inline constexpr int64_t kUnknownDim = -1;
inline constexpr int64_t kUnknownRank = -2;

// Inclusive bounds on one dim. A `max` of kUnknownDim means no upper bound.
struct DimRange {
  int64_t min = 0;
  int64_t max = kUnknownDim;

  friend bool operator==(DimRange, DimRange) = default;
};

bool HasUnknownRank(DimsView shape);
bool IsFullyKnown(DimsView shape);

// Whether `actual` is one of the shapes that `pattern`, which may have unknown parts, stands for.
bool ShapeMatches(DimsView pattern, DimsView actual);

// Nothing if a dim is negative, or if the nonzero dims overflow: strides must fit in an empty
// tensor too.
std::optional<int64_t> ElementCount(DimsView shape);

// The bytes in a dense tensor. Fails with InvalidArgument, saying why, if there is no such tensor.
absl::StatusOr<size_t> ByteSize(DType dtype, DimsView shape);

// Checks a shape that may have unknown parts. Fails with InvalidArgument.
absl::Status CheckPartialShape(DimsView shape);

// "[2,3]". Abridged past the rank limit.
std::string ShapeToString(DimsView shape);

}  // namespace opserve
