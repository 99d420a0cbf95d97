// Products of matrices in memory: real ones by the loops in gemm/, and complex ones by BLIS.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "cpu_context.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/gemm/matrix_view.h"
#include "kernels/loops/scaled_product.h"

namespace aicpu {

// c = a b, on this thread. T is float, double, a complex of those, uint32_t or uint64_t.
// REQUIRES: no dim is 0, each matrix has a stride of 1, and c overlaps neither a nor b.
template <typename T>
void SetToProduct(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c);

// c -= a b, on the pool. Returns false if the call was cancelled. Otherwise as above, but not for
// integers.
template <typename T>
bool SubtractProduct(const CpuKernelContext& ctx, const MatrixView<T>& a, const MatrixView<T>& b,
                     const MatrixView<T>& c);

// The same in long double, which has no vectors, for small matrices and on this thread.
template <typename T>
  requires std::is_same_v<RealOf<T>, long double>
bool SubtractProduct(const CpuKernelContext& ctx, const MatrixView<T>& a, const MatrixView<T>& b,
                     const MatrixView<T>& c) {
  return ForEachUntilCancelled(ctx, c.columns, c.rows * b.rows, [&](int64_t j) {
    for (int64_t i = 0; i < c.rows; ++i) {
      T rest = c(i, j);
      for (int64_t k = 0; k < b.rows; ++k) rest -= PlainProduct(a(i, k), b(k, j));
      c(i, j) = rest;
    }
  });
}

// The size, a multiple of 16, that cuts `length` most evenly into tiles of at most `most`.
// REQUIRES: length > 0, and `most` is a multiple of 16.
constexpr int64_t EvenTileSize(int64_t length, int64_t most) {
  const int64_t tiles = (length - 1) / most + 1;
  return ((length - 1) / tiles / 16 + 1) * 16;
}

}  // namespace aicpu
