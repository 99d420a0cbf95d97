#include "kernels/loops/gemm/thin_products.h"

#include <tuple>

#include "kernels/loops/cache.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/gemm/thin_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// The compiler vectorizes these for each target.

// Adds kDepth rows of b, from `k` on, to a row of c.
template <int kDepth, typename T>
HWY_INLINE void AddRows(const MatrixView<T> a, const MatrixView<T> b, int64_t k, T* __restrict c) {
  T factors[kDepth];
  for (int i = 0; i < kDepth; ++i) factors[i] = a(0, k + i);
  const T* __restrict rows = &b(k, 0);
  for (int64_t j = 0; j < b.columns; ++j) {
    T sum = factors[0] * rows[j];
    for (int i = 1; i < kDepth; ++i) sum += factors[i] * rows[i * b.row_stride + j];
    c[j] += sum;
  }
}

template <typename T>
void SumRowsOfB(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c) {
  constexpr int kStreams = 8;  // The processor follows only so many.
  for (int64_t i = 0; i < c.rows; ++i) std::fill_n(&c(i, 0), c.columns, 0);
  int64_t k = 0;
  // A piece stays in the first-level cache for the further rows of c.
  const int64_t piece = c.rows == 1 ? c.columns : 1024 / sizeof(T);
  for (; k + kStreams <= b.rows; k += kStreams) {
    for (int64_t j = 0; j < c.columns; j += piece) {
      const MatrixView<T> part = b.Columns(j, std::min(piece, c.columns - j));
      for (int64_t i = 0; i < c.rows; ++i) {
        // Each row of c fetches its share of the next piece.
        for (int64_t row = i; c.rows > 1 && row < kStreams; row += c.rows) {
          PrefetchBytesPast(&part(k + row, 0), piece * sizeof(T), piece * sizeof(T));
        }
        AddRows<kStreams>(a.Rows(i, 1), part, k, &c(i, j));
      }
    }
  }
  for (; k < b.rows; ++k) {
    for (int64_t i = 0; i < c.rows; ++i) AddRows<1>(a.Rows(i, 1), b, k, &c(i, 0));
  }
}

const auto* RowSumsOfTarget() {
  static constexpr std::tuple kTable = {&SumRowsOfB<float>, &SumRowsOfB<double>,
                                        &SumRowsOfB<uint32_t>, &SumRowsOfB<uint64_t>};
  return &kTable;
}

template <typename T>
T DotProduct(const T* a, const T* b, int64_t count) {
  constexpr int64_t kSums = 128 / sizeof(T);
  T total = 0;
  int64_t k = 0;
  if (count >= kSums) {
    T sums[kSums] = {};
    for (; k + kSums <= count; k += kSums) {
      // Unrolled first, the loop would not be vectorized as a whole.
#pragma GCC unroll 4
      for (int64_t i = 0; i < kSums; ++i) sums[i] += a[k + i] * b[k + i];
    }
    for (int64_t i = 0; i < kSums / 2; ++i) sums[i] += sums[i + kSums / 2];
    for (int64_t i = 0; i < kSums / 4; ++i) total += sums[i] + sums[i + kSums / 4];
  }
  for (int64_t i = 0; i < count % kSums; ++i) total += a[k + i] * b[k + i];
  return total;
}

const auto* DotProductsOfTarget() {
  static constexpr std::tuple kTable = {&DotProduct<float>, &DotProduct<double>,
                                        &DotProduct<uint32_t>, &DotProduct<uint64_t>};
  return &kTable;
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(RowSumsOfTarget);
HWY_EXPORT(DotProductsOfTarget);

template <typename T>
using Operand = const MatrixView<T>&;

template <typename T>
void MultiplyByRows(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c) {
  std::get<void (*)(Operand<T>, Operand<T>, Operand<T>)> (*HWY_DYNAMIC_DISPATCH(RowSumsOfTarget)())(
      a, b, c);
}

template <typename T>
void MultiplyByDots(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c,
                    bool subtracts) {
  // The larger operand is read once, and the smaller stays in the cache.
  if (c.rows < c.columns)
    return MultiplyByDots(b.Transposed(), a.Transposed(), c.Transposed(), subtracts);
  const auto dot =
      std::get<T (*)(const T*, const T*, int64_t)>(*HWY_DYNAMIC_DISPATCH(DotProductsOfTarget)());
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      const T sum = dot(&a(i, 0), &b(0, j), b.rows);
      c(i, j) = subtracts ? c(i, j) - sum : sum;
    }
  }
}

template void MultiplyByRows(Operand<float>, Operand<float>, Operand<float>);
template void MultiplyByRows(Operand<double>, Operand<double>, Operand<double>);
template void MultiplyByRows(Operand<uint32_t>, Operand<uint32_t>, Operand<uint32_t>);
template void MultiplyByRows(Operand<uint64_t>, Operand<uint64_t>, Operand<uint64_t>);
template void MultiplyByDots(Operand<float>, Operand<float>, Operand<float>, bool);
template void MultiplyByDots(Operand<double>, Operand<double>, Operand<double>, bool);
template void MultiplyByDots(Operand<uint32_t>, Operand<uint32_t>, Operand<uint32_t>, bool);
template void MultiplyByDots(Operand<uint64_t>, Operand<uint64_t>, Operand<uint64_t>, bool);

}  // namespace aicpu
#endif
