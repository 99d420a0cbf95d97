#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/add.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

struct Sum {
  static constexpr int64_t kCost = 1;

  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    return hn::Add(x1, x2);
  }

  template <typename T>
  std::complex<T> operator()(std::complex<T> x1, std::complex<T> x2) const {
    return x1 + x2;
  }
};

uint32_t ComputeAdd(CpuKernelContext& ctx) {
  return MapBinary(ctx, kRealTypes | kComplexTypes, Sum());
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Add", ComputeAdd);
}  // namespace aicpu
#endif
