#include "kernels/loops/gemm/dot_products.h"

#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/gemm/dot_products.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// The compiler vectorizes this for each target.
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

HWY_EXPORT(DotProductsOfTarget);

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

template <typename T>
using Operand = const MatrixView<T>&;

template void MultiplyByDots(Operand<float>, Operand<float>, Operand<float>, bool);
template void MultiplyByDots(Operand<double>, Operand<double>, Operand<double>, bool);
template void MultiplyByDots(Operand<uint32_t>, Operand<uint32_t>, Operand<uint32_t>, bool);
template void MultiplyByDots(Operand<uint64_t>, Operand<uint64_t>, Operand<uint64_t>, bool);

}  // namespace aicpu
#endif
