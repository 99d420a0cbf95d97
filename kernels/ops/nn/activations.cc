#include <array>
#include <cmath>
#include <cstdint>

#include "kernels/loops/elementwise/copy_input.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/activations.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

struct Rectifier {
  template <class D, class V>
  V operator()(D d, V x) const {
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      return Rectified(d, x);
    } else {
      return hn::Max(x, hn::Zero(d));
    }
  }
};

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

// x * Phi(x), where Phi is the normal distribution function. 1 + erf would cancel below zero, so
// for a = |x| this uses the tail Phi(-a) = exp(-a^2 / 2) * P(a / (a + 4) - 1/2) / (a + 4).
struct GaussianGated {
  // P interpolates at the Chebyshev nodes of the range where the tail does not underflow: a up to
  // 15 for float and 39 for double. Its own error is below 2e-9 and 2e-17.
  static constexpr std::array kFloatTail = {
      -0.0527939515F, -0.118680923F, 0.0437899806F, 0.21058807F,  -0.223316306F, -0.241448585F,
      0.966360529F,   -1.49217025F,  1.54854947F,   -1.21579332F, 0.755285131F};
  static constexpr std::array kDoubleTail = {
      -0.0040489400853766094, 0.0001524534184043178, 0.014600397383010048, 0.0076433815487310514,
      -0.020022773818302007,  -0.020219586853956584, 0.0172806953870345,   0.033416965384225332,
      -0.010242164392720269,  -0.048487569258604431, 0.002928662920894914, 0.071975283011094474,
      -0.0019536553284212302, -0.11832054697952062,  0.034136129028876576, 0.20874476056196603,
      -0.22270031118352213,   -0.2412860468989779,   0.96634519825119147,  -1.4921748636775534,
      1.5485496029688754,     -1.2157932839437835,   0.75528513041575152};

  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    const V a = hn::Min(hn::Abs(x), hn::Set(d, ByPrecision<D>(15.0F, 39.0)));
    const Unrounded<D> power = UnroundedProduct(d, a, hn::Mul(a, hn::Set(d, -0.5)));
    if (HWY_LIKELY(hn::AllTrue(d, hn::Lt(a, hn::Set(d, 12))))) {
      return Gate(d, x, a, Exponential<D>(d, power, {}));
    }
    return Gate(d, x, a, Exponential<D>(d, power));
  }

  template <class D, class V>
  static HWY_INLINE V Gate(D d, V x, V a, const Exponential<D>& e) {
    const V inverse = hn::Div(hn::Set(d, 1), hn::Add(a, hn::Set(d, 4)));
    const V t = hn::MulSub(a, inverse, hn::Set(d, 0.5));
    const V p = PolynomialInHalves(d, t, hn::Mul(t, t), ByPrecision<D>(kFloatTail, kDoubleTail));
    const V tail = hn::Mul(hn::Mul(p, inverse), e.fraction);
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e.Scale(hn::Mul(hn::Neg(a), tail)),
                          hn::Mul(x, hn::Sub(hn::Set(d, 1), e.Scale(tail))));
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
