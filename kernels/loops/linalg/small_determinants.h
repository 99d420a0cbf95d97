// Determinants of small real matrices, with a matrix in each lane of a vector.
#pragma once

#include <cstdint>

namespace aicpu {

inline constexpr int64_t kMostSmallOrder = 16;

// Gives NaN for a matrix that needs more care: one with an element above 2^24 or a pivot below
// 2^-24, or whose product nears the ends of the range.
//
// REQUIRES: 0 < order <= kMostSmallOrder.
void SmallDeterminants(const float* x, int64_t order, int64_t count, float* y);
void SmallDeterminants(const double* x, int64_t order, int64_t count, double* y);

}  // namespace aicpu
