// Math functions over vectors of float or double, right over the whole range and with C99's special
// values. A lane's result never depends on the other lanes.
#if defined(OPSERVE_MATH_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_MATH_FUNCTIONS_INL_H
#undef OPSERVE_MATH_FUNCTIONS_INL_H
#else
#define OPSERVE_MATH_FUNCTIONS_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Applies a function of single elements. Slow.
template <class D, class Function>
HWY_INLINE hn::Vec<D> EachLane(D d, hn::Vec<D> x, const Function& function) {
  hn::TFromD<D> lanes[hn::MaxLanes(D())];
  hn::StoreU(x, d, lanes);
  for (auto& lane : lanes) lane = function(lane);
  return hn::LoadU(d, lanes);
}

// SLEEF's entry points are declared here because sleef.h hides those that the compiler's flags do
// not enable. The "inz" ones treat each lane on its own.
// NOLINTBEGIN(bugprone-macro-parentheses)
#undef OPSERVE_SLEEF_PAIR
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define OPSERVE_SLEEF_PAIR(Name, name, ulps)                                 \
  OPSERVE_SLEEF(Name, float, __m512, Sleef_finz_##name##f16_##ulps##avx512f) \
  OPSERVE_SLEEF(Name, double, __m512d, Sleef_finz_##name##d8_##ulps##avx512f)
#elif HWY_TARGET == HWY_AVX2
#define OPSERVE_SLEEF_PAIR(Name, name, ulps)                             \
  OPSERVE_SLEEF(Name, float, __m256, Sleef_finz_##name##f8_##ulps##avx2) \
  OPSERVE_SLEEF(Name, double, __m256d, Sleef_finz_##name##d4_##ulps##avx2)
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
#define OPSERVE_SLEEF_PAIR(Name, name, ulps)                                     \
  OPSERVE_SLEEF(Name, float, float32x4_t, Sleef_finz_##name##f4_##ulps##advsimd) \
  OPSERVE_SLEEF(Name, double, float64x2_t, Sleef_finz_##name##d2_##ulps##advsimd)
#else
#define OPSERVE_SLEEF_PAIR(Name, name, ulps)                              \
  OPSERVE_SLEEF_BY_LANE(Name, float, Sleef_cinz_##name##f1_##ulps##purec) \
  OPSERVE_SLEEF_BY_LANE(Name, double, Sleef_cinz_##name##d1_##ulps##purec)
#endif

#define OPSERVE_SLEEF(Name, T, Raw, symbol)                                    \
  extern "C" Raw symbol(Raw);                                                  \
  HWY_INLINE hn::Vec<hn::ScalableTag<T>> Name(hn::Vec<hn::ScalableTag<T>> x) { \
    return hn::Vec<hn::ScalableTag<T>>{symbol(x.raw)};                         \
  }
#define OPSERVE_SLEEF_BY_LANE(Name, T, symbol)                                 \
  extern "C" T symbol(T);                                                      \
  HWY_INLINE hn::Vec<hn::ScalableTag<T>> Name(hn::Vec<hn::ScalableTag<T>> x) { \
    return EachLane(hn::ScalableTag<T>(), x, symbol);                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

// u10 is within 1 ULP, and u35 within 3.5.
namespace sleef {
OPSERVE_SLEEF_PAIR(Asin, asin, u35)
OPSERVE_SLEEF_PAIR(Atan, atan, u35)
OPSERVE_SLEEF_PAIR(Cos, cos, u35)
OPSERVE_SLEEF_PAIR(Erf, erf, u10)
OPSERVE_SLEEF_PAIR(Expm1, expm1, u10)
OPSERVE_SLEEF_PAIR(Log, log, u35)
OPSERVE_SLEEF_PAIR(Log1p, log1p, u10)  // Overflows above 1e38 in float, and 1e307 in double.
OPSERVE_SLEEF_PAIR(Log2, log2, u10)
OPSERVE_SLEEF_PAIR(Sin, sin, u35)
OPSERVE_SLEEF_PAIR(Tan, tan, u35)

// Pow is within 1 ULP, and only exists where OPSERVE_POW_FLOATS is defined.
#undef OPSERVE_POW_FLOATS
#undef OPSERVE_POW_DOUBLES
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define OPSERVE_POW_FLOATS Sleef_powf16_u10avx512f
#define OPSERVE_POW_DOUBLES Sleef_powd8_u10avx512f
#elif HWY_TARGET == HWY_AVX2
#define OPSERVE_POW_FLOATS Sleef_powf8_u10avx2
#define OPSERVE_POW_DOUBLES Sleef_powd4_u10avx2
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
#define OPSERVE_POW_FLOATS Sleef_powf4_u10advsimd
#define OPSERVE_POW_DOUBLES Sleef_powd2_u10advsimd
#endif

#ifdef OPSERVE_POW_FLOATS
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Doubles = hn::Vec<hn::ScalableTag<double>>;
using RawFloats = decltype(Floats::raw);
using RawDoubles = decltype(Doubles::raw);
extern "C" RawFloats OPSERVE_POW_FLOATS(RawFloats, RawFloats);
extern "C" RawDoubles OPSERVE_POW_DOUBLES(RawDoubles, RawDoubles);
HWY_INLINE Floats Pow(Floats x1, Floats x2) { return Floats{OPSERVE_POW_FLOATS(x1.raw, x2.raw)}; }
HWY_INLINE Doubles Pow(Doubles x1, Doubles x2) {
  return Doubles{OPSERVE_POW_DOUBLES(x1.raw, x2.raw)};
}
#endif
}  // namespace sleef

// Picks a constant by the precision of D's lanes.
template <class D, typename ForFloat, typename ForDouble>
constexpr auto ByPrecision(ForFloat for_float, ForDouble for_double) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

// Horner's rule. The highest power's coefficient comes first.
template <class D, class V, class Coefficients>
HWY_INLINE V Polynomial(D d, V x, const Coefficients& coefficients) {
  V sum = hn::Set(d, coefficients[0]);
#pragma GCC unroll 32
  for (size_t i = 1; i < coefficients.size(); ++i) {
    sum = hn::MulAdd(sum, x, hn::Set(d, coefficients[i]));
  }
  return sum;
}

// The same in two chains, of the even and the odd powers, which the processor runs side by side.
template <class D, class V, class Coefficients>
HWY_INLINE V PolynomialInHalves(D d, V x, V square, const Coefficients& coefficients) {
  V sums[] = {hn::Set(d, coefficients[0]), hn::Set(d, coefficients[1])};
#pragma GCC unroll 32
  for (size_t i = 2; i < coefficients.size(); ++i) {
    sums[i % 2] = hn::MulAdd(sums[i % 2], square, hn::Set(d, coefficients[i]));
  }
  return hn::MulAdd(sums[coefficients.size() % 2], x, sums[1 - coefficients.size() % 2]);
}

// These two keep a NaN. The x86 instructions give their second operand if either is one.
inline constexpr bool kExtremesKeepSecond = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4;

template <class V>
HWY_INLINE V AtLeast(V x, V least) {
  return kExtremesKeepSecond ? hn::Max(least, x) : hn::IfThenElse(hn::Lt(x, least), least, x);
}

template <class V>
HWY_INLINE V AtMost(V x, V most) {
  return kExtremesKeepSecond ? hn::Min(most, x) : hn::IfThenElse(hn::Gt(x, most), most, x);
}

// Relu of floats. It keeps a NaN, and makes -0 positive.
template <class D, class V>
HWY_INLINE V Rectified(D d, V x) {
  return hn::IfThenZeroElse(hn::Le(x, hn::Zero(d)), x);
}

// A rounded result and what rounding took from it. Where `value` is not finite, `rest` is useless.
template <class D>
struct Unrounded {
  hn::Vec<D> value;
  hn::Vec<D> rest;
};

// Knuth's two-sum.
template <class D, class V>
HWY_INLINE Unrounded<D> UnroundedSum(D /*d*/, V a, V b) {
  const V sum = hn::Add(a, b);
  const V from_b = hn::Sub(sum, a);
  return {sum, hn::Add(hn::Sub(a, hn::Sub(sum, from_b)), hn::Sub(b, from_b))};
}

template <class D, class V>
HWY_INLINE Unrounded<D> UnroundedProduct([[maybe_unused]] D d, V a, V b) {
  const V product = hn::Mul(a, b);
#if HWY_NATIVE_FMA
  return {product, hn::MulSub(a, b, product)};
#else
  // Dekker's product. Halving the digits with a mask cannot overflow.
  const V upper = hn::BitCast(
      d, hn::Set(hn::RebindToUnsigned<D>(), ByPrecision<D>(~0U << 12, ~uint64_t{0} << 27)));
  const V a_high = hn::And(a, upper);
  const V b_high = hn::And(b, upper);
  const V a_low = hn::Sub(a, a_high);
  const V b_low = hn::Sub(b, b_high);
  V rest = hn::MulSub(a_high, b_high, product);
  rest = hn::MulAdd(a_high, b_low, rest);
  rest = hn::MulAdd(a_low, b_high, rest);
  return {product, hn::MulAdd(a_low, b_low, rest)};
#endif
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
