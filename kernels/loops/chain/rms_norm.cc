#include "kernels/loops/chain/rms_norm.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/chain/rms_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

double SumOfSquares(const float* x, int64_t count) {
  using V = hn::Vec<WideTag<float>>;
  constexpr int64_t kRun = 64 * kLanes<float>;  // Short sums gather few roundings.
  const WideTag<float> d;
  double sum = 0;
  for (int64_t run = 0; run < count; run += kRun) {
    const auto square = [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      const V value = LoadUpTo(lanes, d, x + run + i, hn::Zero(d));
      return hn::Mul(value, value);
    };
    const V sums = FoldVectors<float>(std::min(kRun, count - run), hn::Zero(d), square,
                                      [](V a, V b) OPSERVE_VECTOR_LAMBDA { return hn::Add(a, b); });
    sum += hn::GetLane(hn::SumOfLanes(d, sums));
  }
  if (!std::isinf(sum)) return sum;
  // Perhaps no square overflowed, but only their sum.
  sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += x[i] * x[i];
  return sum;
}

}  // namespace

void NormalizeRowsByRmsOnTarget(const float* x, const float* scale, float epsilon, int64_t rows,
                                int64_t columns, float* y) {
  const WideTag<float> d;
  for (int64_t row = 0; row < rows; ++row, x += columns, y += columns) {
    const double mean = SumOfSquares(x, columns) / static_cast<double>(columns);
    const auto factor = hn::Set(d, 1 / std::sqrt(static_cast<float>(mean) + epsilon));
    ForEachVector<float>(columns, [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      auto value = hn::Mul(LoadUpTo(lanes, d, x + i, hn::Zero(d)), factor);
      if (scale != nullptr) value = hn::Mul(value, LoadUpTo(lanes, d, scale + i, hn::Zero(d)));
      StoreUpTo(lanes, value, d, y + i);
    });
  }
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(NormalizeRowsByRmsOnTarget);

void NormalizeRowsByRms(const float* x, const float* scale, float epsilon, int64_t rows,
                        int64_t columns, float* y) {
  HWY_DYNAMIC_DISPATCH(NormalizeRowsByRmsOnTarget)(x, scale, epsilon, rows, columns, y);
}

}  // namespace aicpu
#endif
