// A matrix product that keeps a tile of the result in registers. It needs no set-up, so it serves
// where BLIS's would dominate, and for integers. It adds in the same order on every SIMD target.
#pragma once

#include "kernels/loops/linalg/matrix_product.h"

namespace aicpu {

// Up to this many rows of the result, b is read where it is, in order.
inline constexpr int64_t kMostStreamedRows = 12;

// c = a b. T is float, double, uint32_t or uint64_t. REQUIRES: the rows of c are contiguous.
template <typename T>
void MultiplyByPanels(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c);

}  // namespace aicpu
