#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/predicates.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

struct NaNTest {
  template <class D, class V>
  hn::Mask<D> operator()(D /*d*/, V x) const {
    return hn::IsNaN(x);
  }
};

struct InfTest {
  template <class D, class V>
  hn::Mask<D> operator()(D /*d*/, V x) const {
    return hn::IsInf(x);
  }
};

struct FiniteTest {
  template <class D, class V>
  hn::Mask<D> operator()(D /*d*/, V x) const {
    return hn::IsFinite(x);
  }
};

void InvertBools(const Run& run) {
  const WideTag<uint8_t> d;
  for (int64_t next = 0; next < run.count; next += kLanes<uint8_t>) {
    const int64_t i = std::min(next, run.count - kLanes<uint8_t>);
    const auto x = hn::LoadU(d, run.inputs[0].At<uint8_t>(i));
    StoreBools(hn::Eq(x, hn::Zero(d)), d, static_cast<uint8_t*>(run.output) + i);
  }
}

}  // namespace

uint32_t ComputeIsNan(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, NaNTest()); }
uint32_t ComputeIsInf(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, InfTest()); }
uint32_t ComputeIsFinite(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, FiniteTest()); }

uint32_t ComputeLogicalNot(CpuKernelContext& ctx) {
  return Broadcast(ctx, {.compute = InvertBools, .lanes = kLanes<uint8_t>});
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("IsNan", ComputeIsNan);
REGISTER_SIMD_KERNEL("IsInf", ComputeIsInf);
REGISTER_SIMD_KERNEL("IsFinite", ComputeIsFinite);
REGISTER_SIMD_KERNEL("LogicalNot", ComputeLogicalNot);
}  // namespace aicpu
#endif
