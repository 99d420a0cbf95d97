#pragma once

#include "kernels/loops/gemm/matrix_view.h"

namespace aicpu {

// c = a b, or else c -= a b, for a c that is little more than a vector. It adds in the same order
// on every SIMD target. REQUIRES: the rows of a and the columns of b are dense.
template <typename T>
void MultiplyByDots(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c,
                    bool subtracts);

}  // namespace aicpu
