// Gelu for fused steps, in half the operator's instructions. It is within 2e-6 of the result down
// to x = -2, and within 5e-4 down to -11. Below that it is 0, where the operator goes on into the
// denormals, which would slow the next product down many times.
#if defined(OPSERVE_QUICK_GELU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_QUICK_GELU_INL_H
#undef OPSERVE_QUICK_GELU_INL_H
#else
#define OPSERVE_QUICK_GELU_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "kernels/loops/simd/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// max(x, 0) - a Phi(-a), for a = |x|.
struct QuickGelu {
  // Minimax fits: of log2 Phi(-a) on [0, 11], and of 2^f on [-0.5, 0.5].
  static constexpr std::array kLogTail = {2.71795437e-10F,  -1.5396265e-08F, 3.71125659e-07F,
                                          -4.90545133e-06F, 3.71835946e-05F, -0.000132008463F,
                                          -0.000330233323F, 0.00737724016F,  -0.0527474825F,
                                          -0.459117298F,    -1.15111597F,    -1.0F};
  static constexpr std::array kPower = {0.00132647274F, 0.00967151297F, 0.0555073375F,
                                        0.240222421F,   0.693146978F,   1.0F};

  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    const V size = hn::Abs(x);
    const V a = hn::IfThenElseZero(hn::Lt(size, hn::Set(d, 11)), size);
    const V logarithm = PolynomialInHalves(d, a, hn::Mul(a, a), kLogTail);
    const auto [k, power] = exponential_internal::NearestExponent(d, logarithm, 1);
    const V tail = Polynomial(d, hn::Sub(logarithm, k), kPower);
    return hn::NegMulAdd(hn::Mul(a, power), tail, AtLeast(x, hn::Zero(d)));
  }
};

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
