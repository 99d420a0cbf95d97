#if defined(OPSERVE_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_FINISH_INL_H
#undef OPSERVE_FINISH_INL_H
#else
#define OPSERVE_FINISH_INL_H
#endif

#include "kernels/loops/gemm/packed_product.h"
#include "kernels/loops/simd/math_functions-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// Does to up to a vector of a row's sums all that `result` asks for before its chain.
HWY_INLINE void FinishAndStore(hn::Vec<WideTag<float>> y, const ProductResult& result, int64_t row,
                               int64_t column, int64_t lanes) {
  const WideTag<float> d;
  const int64_t at = row * result.columns + column;
  const auto load = [&](const void* from, int64_t first) OPSERVE_VECTOR_LAMBDA {
    return LoadUpTo(lanes, d, static_cast<const float*>(from) + first, hn::Zero(d));
  };
  if (result.offsets != nullptr) y = hn::Add(y, load(result.offsets, column));
  if (result.scales != nullptr) y = hn::Mul(y, load(result.scales, column));
  if (result.bias != nullptr) y = hn::Add(y, load(result.bias, column));
  if (result.addend != nullptr) y = hn::Add(y, load(result.addend, at));
  if (result.rectifies) y = Rectified(d, y);
  StoreUpTo(lanes, y, d, static_cast<float*>(result.data) + at);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
