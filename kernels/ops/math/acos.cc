#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/acos.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/loops/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

struct ArcCosine {
  static constexpr int64_t kCost = 4;

  // Highway promises nothing outside [-1, 1].
  template <class D, class V>
  V operator()(D d, V x) const {
    return hn::IfThenElse(hn::Le(hn::Abs(x), hn::Set(d, 1)), hn::Acos(d, x), hn::NaN(d));
  }
};

uint32_t ComputeAcos(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, ArcCosine()); }

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Acos", ComputeAcos);
}  // namespace aicpu
#endif
