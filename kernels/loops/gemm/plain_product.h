// Products of matrices that are used once, and so are packed on the way or not at all.
#pragma once

#include "kernels/loops/gemm/matrix_view.h"

namespace aicpu {

// c = a b, or else c -= a b, on this thread. T is float, double, uint32_t or uint64_t.
// REQUIRES: no dim is 0, each matrix has a stride of 1, and c overlaps neither a nor b.
template <typename T>
void MultiplyMatrices(MatrixView<T> a, MatrixView<T> b, MatrixView<T> c, bool subtracts);

}  // namespace aicpu
