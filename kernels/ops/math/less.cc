#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/less.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

struct IsLess {
  static constexpr int64_t kCost = 1;

  template <class D, class V>
  hn::Mask<D> operator()(D /*d*/, V x1, V x2) const {
    return hn::Lt(x1, x2);
  }
};

uint32_t ComputeLess(CpuKernelContext& ctx) { return MapBinary(ctx, kRealTypes, IsLess()); }

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Less", ComputeLess);
}  // namespace aicpu
#endif
