// Products whose c is little more than a vector. They add in the same order on every SIMD target.
#pragma once

#include "kernels/loops/gemm/matrix_view.h"

namespace aicpu {

// c = a b. REQUIRES: the rows of b and c are dense.
template <typename T>
void MultiplyByRows(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c);

// c = a b, or else c -= a b. REQUIRES: the rows of a and the columns of b are dense.
template <typename T>
void MultiplyByDots(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c,
                    bool subtracts);

}  // namespace aicpu
