// The powers of two that scale a matrix's rows and columns best for elimination: afterwards no
// element reaches 2, and some n elements, one in each row and each column, are at least 1. Unlike
// dividing by largest elements, this undoes any scaling, also that of a sparse matrix.
#pragma once

#include <cstdint>

#include "cpu_context.h"
#include "kernels/loops/linalg/matrix_product.h"

namespace aicpu {

inline constexpr int16_t kExponentOfZero = INT16_MIN;
inline constexpr int64_t kBalanceWorkPerRow = 4;

// From the elements' binary exponents, finds those to subtract from each row and each column, and
// leaves at the start of `work` the row of the chosen element in each column. Returns false if the
// call was cancelled, or if the places of the zeros alone make the matrix singular.
//
// REQUIRES: the rows are contiguous, and `work` has kBalanceWorkPerRow for each.
bool FindBalance(const CpuKernelContext& ctx, const MatrixView<int16_t>& exponents,
                 int64_t* of_rows, int64_t* of_columns, int64_t* work);

}  // namespace aicpu
