#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/loops/range_watch.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/scaled_product.h"
#include "kernels/ops/math/integer_checks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/elementwise/map_function-inl.h"
#include "kernels/loops/reduce/combiners-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

// Replaces the lanes of `y` that `is_wanted` selects with a function of single elements. Slow.
template <class D, class V, typename T = hn::TFromD<D>>
HWY_NOINLINE V RecomputeLanes(D d, hn::Mask<D> is_wanted, V y, T (*function)(T, T), V x1, V x2) {
  T first[kLanes<T>];
  T second[kLanes<T>];
  hn::StoreU(x1, d, first);
  hn::StoreU(x2, d, second);
  for (int64_t i = 0; i < kLanes<T>; ++i) first[i] = function(first[i], second[i]);
  return hn::IfThenElse(is_wanted, hn::LoadU(d, first), y);
}

struct DifferenceOfTwo {
  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    return hn::Sub(x1, x2);
  }
};

struct QuotientOfTwo {
  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    return hn::Div(x1, x2);
  }
};

struct FlooredQuotient {
  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    const V quotient = hn::Div(x1, x2);
    // The portable Floor loses the sign of -0.
    return hn::CopySign(hn::Floor(quotient), quotient);
  }
};

// As std::fmod, which may take a step for each bit that the exponents are apart. This takes 64.
template <typename T>
T TruncatedRemainder(T x1, T x2) {
  if (!std::isfinite(x1) || std::isnan(x2) || x2 == 0) return std::numeric_limits<T>::quiet_NaN();
  if (std::abs(x1) < std::abs(x2)) return x1;
  const auto digits_of = [](double x, int& exponent) {
    return static_cast<uint64_t>(std::frexp(std::abs(x), &exponent) * 0x1p53);
  };
  int high = 0;
  int low = 0;
  const uint64_t divisor = digits_of(x2, low);
  uint64_t rest = digits_of(x1, high) % divisor;
  for (int gap = high - low; gap > 0; gap -= 64) {
    rest = static_cast<uint64_t>((static_cast<__uint128_t>(rest) << std::min(gap, 64)) % divisor);
  }
  return std::copysign(static_cast<T>(std::ldexp(static_cast<double>(rest), low - 53)), x1);
}

struct FlooredRemainder {
  template <class D, class V>
  V operator()(D d, V x1, V x2) const {
    using T = hn::TFromD<D>;
#if HWY_NATIVE_FMA
    // While the quotient is an exact integer, so is this remainder. If rounding has made the
    // quotient too large by one, the remainder has the wrong sign, which the last step mends.
    const V quotient = hn::Trunc(hn::Div(x1, x2));
    V rest = hn::NegMulAdd(quotient, x2, x1);
    const V limit = hn::Set(d, 1 / std::numeric_limits<T>::epsilon());
    const auto is_exact = hn::And(hn::Lt(hn::Abs(quotient), limit), hn::IsFinite(x2));
    if (!hn::AllTrue(d, is_exact)) {
      rest = RecomputeLanes<D, V, T>(d, hn::Not(is_exact), rest, TruncatedRemainder<T>, x1, x2);
    }
#else
    const V rest =
        RecomputeLanes<D, V, T>(d, hn::FirstN(d, kLanes<T>), x1, TruncatedRemainder<T>, x1, x2);
#endif
    const V zero = hn::Zero(d);
    const auto signs_differ = hn::Xor(hn::Lt(rest, zero), hn::Lt(x2, zero));
    return hn::IfThenElse(hn::Eq(rest, zero), hn::And(x1, hn::SignBit(d)),
                          hn::IfThenElse(signs_differ, hn::Add(rest, x2), rest));
  }
};

struct PowerOfFloats {
  template <class D, class V>
  V operator()(D d, V x1, V x2) const {
    using T = hn::TFromD<D>;
#ifdef OPSERVE_POW_FLOATS
    const V power = sleef::Pow(x1, x2);
    // SLEEF overflows a little too soon.
    const auto is_infinite = hn::IsInf(power);
    if (hn::AllFalse(d, is_infinite)) return power;
    return RecomputeLanes<D, V, T>(d, is_infinite, power, std::pow, x1, x2);
#else
    return RecomputeLanes<D, V, T>(d, hn::FirstN(d, kLanes<T>), x1, std::pow, x1, x2);
#endif
  }
};

// The compiler vectorizes this, but not std::complex.
template <typename T>
struct ComplexParts {
  T real;
  T imag;
};

template <typename T>
HWY_INLINE ComplexParts<T> AddComplex(ComplexParts<T> x1, ComplexParts<T> x2) {
  return {x1.real + x2.real, x1.imag + x2.imag};
}

template <typename T>
HWY_INLINE ComplexParts<T> SubtractComplex(ComplexParts<T> x1, ComplexParts<T> x2) {
  return {x1.real - x2.real, x1.imag - x2.imag};
}

template <typename T>
HWY_INLINE ComplexParts<T> MultiplyComplex(ComplexParts<T> x1, ComplexParts<T> x2) {
  return {x1.real * x2.real - x1.imag * x2.imag, x1.real * x2.imag + x1.imag * x2.real};
}

template <typename T>
HWY_INLINE T DivideComplex(T x1, T x2) {
  return x1 / x2;
}

HWY_INLINE uint8_t MultiplyBytes(uint8_t x1, uint8_t x2) { return static_cast<uint8_t>(x1 * x2); }

// Vectors cannot divide integers, but a float with more digits gives the same truncated quotient.
template <typename T>
using ExactDivider =
    std::conditional_t<sizeof(T) <= 2, float, std::conditional_t<sizeof(T) == 4, double, T>>;

template <typename T>
struct IntegerDivision {
  T quotient;
  T remainder;
};

template <typename T>
HWY_INLINE IntegerDivision<T> DivideFlooring(T x1, T x2) {
  using Bits = std::common_type_t<Signless<T>, uint32_t>;
  // The lowest integer over -1 overflows, so that divides by 1 and negates. All choices are made
  // with masks, since a branch would stop the compiler from vectorizing.
  const Bits negates = 0 - static_cast<Bits>(std::is_signed_v<T> && x2 == static_cast<T>(-1));
  const auto divisor = static_cast<T>((static_cast<Bits>(x2) ^ negates) - negates);
  // NOLINTBEGIN(bugprone-signed-char-misuse): int8 is a number here.
  const auto truncated = static_cast<Bits>(
      static_cast<T>(static_cast<ExactDivider<T>>(x1) / static_cast<ExactDivider<T>>(divisor)));
  // NOLINTEND(bugprone-signed-char-misuse)
  Bits quotient = (truncated ^ negates) - negates;
  Bits remainder = static_cast<Bits>(x1) - quotient * static_cast<Bits>(x2);
  if constexpr (std::is_signed_v<T>) {
    const auto rest = static_cast<T>(remainder);
    const Bits is_above = static_cast<Bits>(rest != 0) & static_cast<Bits>((rest ^ x2) < 0);
    quotient -= is_above;
    remainder += (0 - is_above) & static_cast<Bits>(x2);
  }
  return {static_cast<T>(quotient), static_cast<T>(remainder)};
}

template <typename T>
HWY_INLINE T FloorDivideIntegers(T x1, T x2) {
  return DivideFlooring(x1, x2).quotient;
}

template <typename T>
HWY_INLINE T FloorModIntegers(T x1, T x2) {
  return DivideFlooring(x1, x2).remainder;
}

template <typename Unsigned>
HWY_INLINE Unsigned RaiseInteger(Unsigned base, Unsigned exponent) {
  uint64_t power = 1;
  for (uint64_t square = base; exponent != 0; exponent >>= 1, square *= square) {
    if ((exponent & 1) != 0) power *= square;
  }
  return static_cast<Unsigned>(power);
}

constexpr auto kArithmeticTypes = kRealTypes | kComplexTypes;
constexpr int64_t kComplexBatch = 16;

template <typename T>
constexpr int64_t kDivisionBatch = sizeof(T) == sizeof(int64_t) ? 1 : kMaxLanes;

// One of the four real products can overflow, though the part that it belongs to fits.
template <typename T>
void MultiplyComplexRun(const Run& run) {
  MapRun<kComplexBatch, MultiplyComplex<PartOf<T>>>(run);
  if (!TakeFloatFlags(FE_OVERFLOW)) return;
  for (int64_t i = 0; i < run.count; ++i) {
    MendElement(static_cast<T*>(run.output)[i],
                PlainProduct(ToRoomy(*run.inputs[0].At<T>(i)), ToRoomy(*run.inputs[1].At<T>(i))));
  }
}

}  // namespace

uint32_t ComputeAdd(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<AddComplex<typename T::value_type>, kComplexBatch>(ctx);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, SumOfTwo());
    }
  });
}

uint32_t ComputeSub(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<SubtractComplex<typename T::value_type>, kComplexBatch>(ctx);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, DifferenceOfTwo());
    }
  });
}

uint32_t ComputeMul(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return Broadcast(ctx, {.compute = MultiplyComplexRun<T>, .lanes = kComplexBatch});
    } else if constexpr (sizeof(T) == 1) {
      return MapFunction<MultiplyBytes>(ctx);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, ProductOfTwo());
    }
  });
}

uint32_t ComputeRealDiv(CpuKernelContext& ctx) {
  return Dispatch(kFloatTypes | kComplexTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<DivideComplex<T>, 1>(ctx);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, QuotientOfTwo());
    }
  });
}

uint32_t ComputeFloorDiv(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerDivisors(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<FloorDivideIntegers<T>, kDivisionBatch<T>>(ctx);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, FlooredQuotient());
    }
  });
}

uint32_t ComputeFloorMod(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerDivisors(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<FloorModIntegers<T>, kDivisionBatch<T>>(ctx);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, FlooredRemainder());
    }
  });
}

uint32_t ComputePow(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerExponents(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<RaiseInteger<Signless<T>>, 1>(ctx);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, PowerOfFloats());
    }
  });
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

REGISTER_SIMD_KERNEL("Add", ComputeAdd);
REGISTER_SIMD_KERNEL("Sub", ComputeSub);
REGISTER_SIMD_KERNEL("Mul", ComputeMul);
REGISTER_SIMD_KERNEL("RealDiv", ComputeRealDiv);
REGISTER_SIMD_KERNEL("FloorDiv", ComputeFloorDiv);
REGISTER_SIMD_KERNEL("FloorMod", ComputeFloorMod);
REGISTER_SIMD_KERNEL("Pow", ComputePow);

}  // namespace aicpu
#endif
