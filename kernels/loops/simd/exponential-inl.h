// e^x over vectors of float or double, and what follows from it. All take x = k ln 2 + r, with an
// integer k and |r| <= ln(2) / 2. A lane's result never depends on the other lanes.
#if defined(OPSERVE_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_EXPONENTIAL_INL_H
#undef OPSERVE_EXPONENTIAL_INL_H
#else
#define OPSERVE_EXPONENTIAL_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace exponential_internal {

// The high part is short enough for its product with any k to be exact.
template <class D>
inline constexpr auto kLn2High = ByPrecision<D>(0x1.62e4p-1F, 0x1.62e42feep-1);
template <class D>
inline constexpr auto kLn2Low = ByPrecision<D>(0x1.7f7d1cp-20F, 0x1.a39ef35793c76p-33);

// Below this, e^x rounds to 0.
template <class D>
inline constexpr auto kUnderflow = ByPrecision<D>(-104.0F, -746.0);

// Of (e^r - 1 - r) / r^2: a minimax fit for float, and Taylor's series for double.
inline constexpr std::array kFloatSeries = {0.00138707075F, 0.00836627278F, 0.0416674353F,
                                            0.166665465F, 0.49999997F};
inline constexpr auto kDoubleSeries = [] {
  std::array<double, 12> coefficients = {};
  double factorial = 1;
  for (size_t power = 2; power < coefficients.size() + 2; ++power) {
    factorial *= static_cast<double>(power);
    coefficients[coefficients.size() + 1 - power] = 1 / factorial;
  }
  return coefficients;
}();

// e^r - 1.
template <class D, class V>
HWY_INLINE V Series(D d, V r) {
  const V square = hn::Mul(r, r);
  return hn::MulAdd(
      square, PolynomialInHalves(d, r, square, ByPrecision<D>(kFloatSeries, kDoubleSeries)), r);
}

// Of u coth u, in u^2: a minimax fit for float, and Taylor's series for double.
inline constexpr std::array kFloatCoth = {-0.0221337341F, 0.333332509F, 1.0F};
inline constexpr std::array kDoubleCoth = {-1382.0 / 638512875, 2.0 / 93555, -1.0 / 4725, 2.0 / 945,
                                           -1.0 / 45,           1.0 / 3,     1.0};

// The q for which e^(kScale r) = (q + r) / (q - r). It takes half the terms of a series, and suits
// formulas that divide anyway.
template <int kScale, class D, class V>
HWY_INLINE V RatioTerm(D d, V r) {
  static constexpr auto kCoefficients = [] {
    auto coefficients = ByPrecision<D>(kFloatCoth, kDoubleCoth);
    constexpr hn::TFromD<D> kHalfScale = kScale / 2.0;
    auto factor = 1 / kHalfScale;
    for (size_t i = coefficients.size(); i-- > 0; factor *= kHalfScale * kHalfScale) {
      coefficients[i] *= factor;
    }
    return coefficients;
  }();
  return Polynomial(d, hn::Mul(r, r), kCoefficients);
}

template <class D>
struct Exponent {
  hn::Vec<D> k;
  hn::Vec<D> power;  // 2^(k + kBoost), if that is a normal number.
};

// The integer nearest to x * factor. Adding kRounder leaves it in the low bits of the sum.
template <int kBoost = 0, class D, class V>
HWY_INLINE Exponent<D> NearestExponent(D d, V x, double factor = std::numbers::log2e) {
  using Limits = std::numeric_limits<hn::TFromD<D>>;
  constexpr auto kRounder =
      ByPrecision<D>(0x1.8p23F, 0x1.8p52) + (Limits::max_exponent - 1 + kBoost);
  const V sum = hn::MulAdd(x, hn::Set(d, static_cast<hn::TFromD<D>>(factor)), hn::Set(d, kRounder));
  const auto bits = hn::BitCast(hn::RebindToUnsigned<D>(), sum);
  return {hn::Sub(sum, hn::Set(d, kRounder)),
          hn::BitCast(d, hn::ShiftLeft<Limits::digits - 1>(bits))};
}

template <class D, class V>
HWY_INLINE V Remainder(D d, V x, V k) {
  return hn::NegMulAdd(k, hn::Set(d, kLn2Low<D>), hn::NegMulAdd(k, hn::Set(d, kLn2High<D>), x));
}

// e^x * 2^kBoost. REQUIRES: that is a normal number.
template <int kBoost, class D, class V>
HWY_INLINE V BoostedExp(D d, V x) {
  const Exponent<D> exponent = NearestExponent<kBoost>(d, x);
  return hn::MulAdd(Series(d, Remainder(d, x, exponent.k)), exponent.power, exponent.power);
}

}  // namespace exponential_internal

// e^x = fraction * first_scale * second_scale, where the fraction is in [0.7, 1.42] and the scales
// are powers of two. A formula that applies the scales last rounds into the denormals only once.
template <class D>
struct Exponential {
  using V = hn::Vec<D>;

  // Arguments are clamped to this magnitude, which is far past underflow and overflow.
  static constexpr auto kLimit = ByPrecision<D>(173.0F, 1410.0);

  // The rest matters: rounding the argument would cost up to |x| ULP.
  HWY_INLINE Exponential(D d, Unrounded<D> x) {
    using namespace exponential_internal;
    const V limit = hn::Set(d, kLimit);
    const auto is_beyond = hn::Gt(hn::Abs(x.value), limit);
    // Not CopySign, which Clang 19 miscompiles under an AVX-512 mask. The mask keeps a NaN.
    const V clamped = hn::IfThenElse(is_beyond, hn::Clamp(x.value, hn::Neg(limit), limit), x.value);
    const V k = NearestExponent(d, clamped).k;
    fraction = FractionOf(d, {clamped, hn::IfThenZeroElse(is_beyond, x.rest)}, k);
    const Exponent<D> half = NearestExponent(d, k, 0.5);
    first_scale = half.power;
    second_scale = NearestExponent(d, hn::Sub(k, half.k), 1).power;
  }

  // The same in fewer steps. REQUIRES: e^x is a normal number.
  struct OfModerate {};
  HWY_INLINE Exponential(D d, Unrounded<D> x, OfModerate /*tag*/) : second_scale(hn::Set(d, 1)) {
    using namespace exponential_internal;
    const auto [k, power] = NearestExponent(d, x.value);
    fraction = FractionOf(d, x, k);
    first_scale = power;
  }

  static HWY_INLINE V FractionOf(D d, Unrounded<D> x, V k) {
    using namespace exponential_internal;
    const V r = hn::Add(hn::NegMulAdd(k, hn::Set(d, kLn2High<D>), x.value),
                        hn::NegMulAdd(k, hn::Set(d, kLn2Low<D>), x.rest));
    return hn::Add(Series(d, r), hn::Set(d, 1));
  }

  HWY_INLINE V Scale(V factor) const { return hn::Mul(hn::Mul(factor, first_scale), second_scale); }

  // Within about 1 ULP.
  HWY_INLINE V Value() const { return Scale(fraction); }

  V fraction;
  V first_scale;
  V second_scale;
};

template <class D, class V>
HWY_INLINE V FullRangeExp(D d, V x) {
  const V y = exponential_internal::BoostedExp<0>(d, x);
  const auto is_extreme = hn::Gt(hn::Abs(x), hn::Set(d, ByPrecision<D>(70.0F, 670.0)));
  if (HWY_LIKELY(hn::AllFalse(d, is_extreme))) return y;
  return hn::IfThenElse(is_extreme, Exponential<D>(d, {x, hn::Zero(d)}).Value(), y);
}

inline constexpr float kUnboost = 0x1p-64F;

// e^x / kUnboost, which is never a denormal, for x <= 0 or NaN. As quick for a very low x, such as
// a masked logit, as for any other.
template <class D, class V>
HWY_INLINE V BoostedExpOfNonPositive(D d, V x) {
  const auto underflows = hn::Lt(x, hn::Set(d, exponential_internal::kUnderflow<D>));
  return hn::IfThenZeroElse(underflows, exponential_internal::BoostedExp<64>(d, x));
}

template <class D, class V>
HWY_INLINE V ExpOfNonPositive(D d, V x) {
  return hn::Mul(BoostedExpOfNonPositive(d, x), hn::Set(d, kUnboost));
}

inline constexpr float kFlooredExpOfZero = 0x1p92F;

// Quicker, for terms that are only summed: in place of 0 it has a floor, too low for any sum to
// show once the boost is taken out.
template <class D, class V>
HWY_INLINE V FlooredExpOfNonPositive(D d, V x) {
  const V floor = hn::Set(d, ByPrecision<D>(-140.0F, -770.0));
  return exponential_internal::BoostedExp<92>(d, AtLeast(x, floor));
}

// m / (m + 2) for m = e^2|x| - 1, with q's and r's terms gathered so that nothing cancels near 0.
struct HyperbolicTangent {
  template <class D, class V>
  V operator()(D d, V x) const {
    using namespace exponential_internal;
    const V a = AtMost(hn::Abs(x), hn::Set(d, 20));
    const auto [k, power] = NearestExponent(d, a, 2 * std::numbers::log2e);
    // One part of ln 2 is enough: the larger k is, the less r counts.
    const V r = hn::NegMulAdd(k, hn::Set(d, std::numbers::ln2_v<hn::TFromD<D>> / 2), a);
    const V q = RatioTerm<2>(d, r);
    const V m = hn::MulAdd(hn::Sub(power, hn::Set(d, 1)), q, hn::MulAdd(power, r, r));
    const V size = hn::Div(m, hn::MulAdd(hn::Sub(q, r), hn::Set(d, 2), m));
    return hn::Or(size, hn::And(x, hn::SignBit(d)));
  }
};

// e^x / (e^x + 1).
struct Logistic {
  template <class D, class V>
  V operator()(D d, V x) const {
    using namespace exponential_internal;
    const V a = AtMost(AtLeast(x, hn::Set(d, kUnderflow<D>)), hn::Set(d, 40));
    const auto [k, power] = NearestExponent<64>(d, a);
    const V r = Remainder(d, a, k);
    const V q = RatioTerm<1>(d, r);
    const V boosted = hn::Mul(hn::Add(q, r), power);
    const V unboost = hn::Set(d, kUnboost);
    return hn::Mul(hn::Div(boosted, hn::MulAdd(boosted, unboost, hn::Sub(q, r))), unboost);
  }
};

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
