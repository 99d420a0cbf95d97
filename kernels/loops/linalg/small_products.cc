#include "kernels/loops/linalg/small_products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/linalg/small_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// The compiler vectorizes the innermost loops for each target.
template <typename T>
HWY_NOINLINE void AddScaledRows(T sign, const MatrixView<T>& a, const MatrixView<T>& b,
                                const MatrixView<T>& c) {
  const int64_t columns = c.columns;
  const int64_t stride = b.row_stride;
  int64_t k = 0;
  // Four rows of b at a time, so that b is read once and c is stored seldom.
  for (; k + 4 <= b.rows; k += 4) {
    const T* HWY_RESTRICT from = &b(k, 0);
    for (int64_t i = 0; i < c.rows; ++i) {
      const T f[] = {sign * a(i, k), sign * a(i, k + 1), sign * a(i, k + 2), sign * a(i, k + 3)};
      T* HWY_RESTRICT to = &c(i, 0);
      for (int64_t j = 0; j < columns; ++j) {
        to[j] += (f[0] * from[j] + f[1] * from[stride + j]) +
                 (f[2] * from[2 * stride + j] + f[3] * from[3 * stride + j]);
      }
    }
  }
  for (; k < b.rows; ++k) {
    const T* HWY_RESTRICT from = &b(k, 0);
    for (int64_t i = 0; i < c.rows; ++i) {
      const T factor = sign * a(i, k);
      T* HWY_RESTRICT to = &c(i, 0);
      for (int64_t j = 0; j < columns; ++j) to[j] += factor * from[j];
    }
  }
}

template <typename T>
HWY_NOINLINE T DotProduct(const T* a, const T* b, int64_t count) {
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

template <typename T>
void AddDotProducts(T sign, const MatrixView<T>& a, const MatrixView<T>& b,
                    const MatrixView<T>& c) {
  // The larger operand is read once, and the smaller stays in the cache.
  if (c.rows < c.columns)
    return AddDotProducts(sign, b.Transposed(), a.Transposed(), c.Transposed());
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j)
      c(i, j) += sign * DotProduct(&a(i, 0), &b(0, j), b.rows);
  }
}

const SmallProductTable* SmallProductsOfTarget() {
  static constexpr SmallProductTable kTable = {{AddScaledRows<float>, AddDotProducts<float>},
                                               {AddScaledRows<double>, AddDotProducts<double>},
                                               {AddScaledRows<uint32_t>, AddDotProducts<uint32_t>},
                                               {AddScaledRows<uint64_t>, AddDotProducts<uint64_t>}};
  return &kTable;
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(SmallProductsOfTarget);

const SmallProductTable* BestSmallProducts() {
  return HWY_DYNAMIC_DISPATCH(SmallProductsOfTarget)();
}

}  // namespace aicpu
#endif
