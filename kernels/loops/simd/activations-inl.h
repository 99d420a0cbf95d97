// The activations that both their own kernels and fused steps apply.
#if defined(OPSERVE_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_ACTIVATIONS_INL_H
#undef OPSERVE_ACTIVATIONS_INL_H
#else
#define OPSERVE_ACTIVATIONS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "kernels/loops/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

struct Rectifier {
  template <class D, class V>
  V operator()(D d, V x) const {
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      return hn::IfThenZeroElse(hn::Le(x, hn::Zero(d)), x);  // Max may drop a NaN.
    } else {
      return hn::Max(x, hn::Zero(d));
    }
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
  V operator()(D d, V x) const {
    const V a = hn::Min(hn::Abs(x), hn::Set(d, ByPrecision<D>(15.0F, 39.0)));
    const Exponential<D> e(d, UnroundedProduct(d, a, hn::Mul(a, hn::Set(d, -0.5))));
    const V inverse = hn::Div(hn::Set(d, 1), hn::Add(a, hn::Set(d, 4)));
    const V p = Polynomial(d, hn::MulSub(a, inverse, hn::Set(d, 0.5)),
                           ByPrecision<D>(kFloatTail, kDoubleTail));
    const V tail = hn::Mul(hn::Mul(p, inverse), e.fraction);
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e.Scale(hn::Mul(hn::Neg(a), tail)),
                          hn::Mul(x, hn::Sub(hn::Set(d, 1), e.Scale(tail))));
  }
};

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
