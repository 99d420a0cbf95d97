#include <cmath>
#include <cstdint>

#include "kernels/loops/elementwise/copy_input.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/activations.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/simd/activations-inl.h"
#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

struct LeakyRectifier {
  template <class D, class V>
  V operator()(D d, V x) const {
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, slope)), x);
  }

  float slope;
};

// With e = exp(-|gate|), which cannot overflow, this is x e / (1 + e) below zero and x / (1 + e)
// above. x multiplies e before that is rounded to a denormal.
struct SelfGated {
  template <class D, class V>
  V operator()(D d, V x) const {
    const Unrounded<D> gate = UnroundedProduct(d, x, hn::Set(d, scale));
    const V flip = hn::AndNot(gate.value, hn::SignBit(d));
    const Exponential<D> e(d, {hn::Xor(gate.value, flip), hn::Xor(gate.rest, flip)});
    const V small = hn::Mul(hn::Mul(hn::Mul(x, e.first_scale), e.fraction), e.second_scale);
    const V numerator = hn::IfThenElse(hn::Lt(gate.value, hn::Zero(d)), small, x);
    const auto is_shut = hn::Lt(gate.value, hn::Set(d, -Exponential<D>::kLimit));
    return hn::IfThenElse(is_shut, hn::And(x, hn::SignBit(d)),
                          hn::Div(numerator, hn::Add(hn::Set(d, 1), e.Value())));
  }

  float scale;
};

// The same for a tiny scale, with which x can be so large that it outweighs the least exponential.
struct FaintlySelfGated {
  template <class D, class V>
  V operator()(D d, V x) const {
    return EachLane(d, x, [this](auto lane) {
      const long double divisor = 1 + std::exp(-static_cast<long double>(scale) * lane);
      return static_cast<decltype(lane)>(std::isinf(divisor) ? std::copysign(0.0L, lane)
                                                             : lane / divisor);
    });
  }

  float scale;
};

// max(x, 0) + log(1 + exp(-|x|)).
struct SmoothRectifier {
  template <class D, class V>
  V operator()(D d, V x) const {
    const V e = ExpOfNonPositive(d, hn::Or(x, hn::SignBit(d)));
    return hn::Add(Rectifier()(d, x), sleef::Log1p(e));
  }
};

}  // namespace

uint32_t ComputeRelu(CpuKernelContext& ctx) {
  if (HasTypeIn(kUnsignedTypes, *ctx.Input(0))) return CopyInput(ctx);
  return MapUnary(ctx, kFloatTypes | kSignedTypes, Rectifier());
}

uint32_t ComputeLeakyRelu(CpuKernelContext& ctx) {
  const float slope = ctx.GetAttr("negative_slope")->GetFloat();
  if (slope == 0) return ComputeRelu(ctx);  // A product would make NaN of -inf.
  return MapUnary(ctx, kFloatTypes, LeakyRectifier{slope});
}

uint32_t ComputeSigmoid(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, Logistic()); }

uint32_t ComputeSwish(CpuKernelContext& ctx) {
  const float scale = ctx.GetAttr("scale")->GetFloat();
  if (scale != 0 && std::abs(scale) < 1e-20F) {
    return MapUnary(ctx, kFloatTypes, FaintlySelfGated{scale});
  }
  return MapUnary(ctx, kFloatTypes, SelfGated{scale});
}

uint32_t ComputeSoftplus(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SmoothRectifier());
}

uint32_t ComputeGelu(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, GaussianGated()); }

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Relu", ComputeRelu);
REGISTER_SIMD_KERNEL("LeakyRelu", ComputeLeakyRelu);
REGISTER_SIMD_KERNEL("Sigmoid", ComputeSigmoid);
REGISTER_SIMD_KERNEL("Swish", ComputeSwish);
REGISTER_SIMD_KERNEL("Softplus", ComputeSoftplus);
REGISTER_SIMD_KERNEL("Gelu", ComputeGelu);
}  // namespace aicpu
#endif
