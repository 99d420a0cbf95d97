#include "kernels/loops/simd/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/simd/convert.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

template <typename From, typename To>
void ConvertArray(const From* from, int64_t count, To* to) {
  const WideTag<From> d;
  ForEachVector<From>(count, [=](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
    StoreUpTo(lanes, LoadUpTo(lanes, d, from + i, hn::Zero(d)), d, to + i);
  });
}

// Highway dispatches on names, not on templates.
constexpr auto& WidenFloat16 = ConvertArray<Float16, float>;
constexpr auto& WidenBFloat16 = ConvertArray<BFloat16, float>;
constexpr auto& NarrowToFloat16 = ConvertArray<float, Float16>;
constexpr auto& NarrowToBFloat16 = ConvertArray<float, BFloat16>;

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(WidenFloat16);
HWY_EXPORT(WidenBFloat16);
HWY_EXPORT(NarrowToFloat16);
HWY_EXPORT(NarrowToBFloat16);

void Convert(const Float16* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(WidenFloat16)(from, count, to);
}

void Convert(const BFloat16* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(WidenBFloat16)(from, count, to);
}

void Convert(const float* from, int64_t count, Float16* to) {
  HWY_DYNAMIC_DISPATCH(NarrowToFloat16)(from, count, to);
}

void Convert(const float* from, int64_t count, BFloat16* to) {
  HWY_DYNAMIC_DISPATCH(NarrowToBFloat16)(from, count, to);
}

}  // namespace aicpu
#endif
