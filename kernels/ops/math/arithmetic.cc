#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/loops/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/combiners-inl.h"
#include "kernels/loops/map_as-inl.h"

namespace aicpu {
// These fail, naming the first element of x2 that integers cannot take.
uint32_t CheckIntegerDivisors(const CpuKernelContext& ctx);
uint32_t CheckIntegerExponents(const CpuKernelContext& ctx);
}  // namespace aicpu

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// SLEEF's pow, within 1 ULP. sleef.h hides what the compiler's own flags do not enable.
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
using RawFloats = decltype(hn::Vec<WideTag<float>>::raw);
using RawDoubles = decltype(hn::Vec<WideTag<double>>::raw);
extern "C" RawFloats OPSERVE_POW_FLOATS(RawFloats, RawFloats);
extern "C" RawDoubles OPSERVE_POW_DOUBLES(RawDoubles, RawDoubles);
#endif

namespace {

template <typename T>
concept ComplexNumber = std::is_same_v<T, std::complex<typename T::value_type>>;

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
  static constexpr int64_t kCost = 1;

  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    return hn::Sub(x1, x2);
  }
};

struct QuotientOfTwo {
  static constexpr int64_t kCost = 2;

  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    return hn::Div(x1, x2);
  }
};

struct FlooredQuotient {
  static constexpr int64_t kCost = 2;

  template <class D, class V>
  V operator()(D /*d*/, V x1, V x2) const {
    const V quotient = hn::Div(x1, x2);
    // The portable Floor loses the sign of -0.
    return hn::CopySign(hn::Floor(quotient), quotient);
  }
};

struct FlooredRemainder {
  static constexpr int64_t kCost = 4;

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
      rest = RecomputeLanes<D, V, T>(d, hn::Not(is_exact), rest, std::fmod, x1, x2);
    }
#else
    const V rest = RecomputeLanes<D, V, T>(d, hn::FirstN(d, kLanes<T>), x1, std::fmod, x1, x2);
#endif
    const V zero = hn::Zero(d);
    const auto signs_differ = hn::Xor(hn::Lt(rest, zero), hn::Lt(x2, zero));
    return hn::IfThenElse(hn::Eq(rest, zero), hn::And(x1, hn::SignBit(d)),
                          hn::IfThenElse(signs_differ, hn::Add(rest, x2), rest));
  }
};

struct PowerOfFloats {
  static constexpr int64_t kCost = 16;

  template <class D, class V>
  V operator()(D d, V x1, V x2) const {
    using T = hn::TFromD<D>;
#ifdef OPSERVE_POW_FLOATS
    V power;
    if constexpr (std::is_same_v<T, float>) {
      power.raw = OPSERVE_POW_FLOATS(x1.raw, x2.raw);
    } else {
      power.raw = OPSERVE_POW_DOUBLES(x1.raw, x2.raw);
    }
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
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
  const auto truncated = static_cast<Bits>(
      static_cast<T>(static_cast<ExactDivider<T>>(x1) / static_cast<ExactDivider<T>>(divisor)));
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

}  // namespace

uint32_t ComputeAdd(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<AddComplex<typename T::value_type>, kComplexBatch>(ctx, 2);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, SumOfTwo());
    }
  });
}

uint32_t ComputeSub(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<SubtractComplex<typename T::value_type>, kComplexBatch>(ctx, 2);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, DifferenceOfTwo());
    }
  });
}

uint32_t ComputeMul(CpuKernelContext& ctx) {
  return Dispatch(kArithmeticTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<MultiplyComplex<typename T::value_type>, kComplexBatch>(ctx, 4);
    } else if constexpr (sizeof(T) == 1) {
      return MapFunction<MultiplyBytes>(ctx, 1);
    } else {
      return MapVectorsAs<Signless<T>, 0, 1>(ctx, ProductOfTwo());
    }
  });
}

uint32_t ComputeRealDiv(CpuKernelContext& ctx) {
  return Dispatch(kFloatTypes | kComplexTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (ComplexNumber<T>) {
      return MapFunction<DivideComplex<T>, 1>(ctx, 32);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, QuotientOfTwo());
    }
  });
}

uint32_t ComputeFloorDiv(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerDivisors(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<FloorDivideIntegers<T>, kDivisionBatch<T>>(ctx, 8);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, FlooredQuotient());
    }
  });
}

uint32_t ComputeFloorMod(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerDivisors(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<FloorModIntegers<T>, kDivisionBatch<T>>(ctx, 8);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, FlooredRemainder());
    }
  });
}

uint32_t ComputePow(CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerExponents(ctx)) return status;
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return MapFunction<RaiseInteger<Signless<T>>, 1>(ctx, PowerOfFloats::kCost);
    } else {
      return MapVectorsAs<T, 0, 1>(ctx, PowerOfFloats());
    }
  });
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
namespace {

std::string CoordinatesOf(const Tensor& tensor, int64_t index) {
  const std::vector<int64_t> dims = tensor.GetTensorShape()->GetDimSizes();
  std::string text;
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
    text.insert(0, (axis == 0 ? "[" : ",") + std::to_string(index % dims[axis]));
  }
  return dims.empty() ? text : text + "]";
}

// Fails, adding `advice` to the message, if an element of x2 that the output depends on is bad.
template <typename... Ts, typename IsBad>
uint32_t CheckEachOfX2(const CpuKernelContext& ctx, Types<Ts...> types, const IsBad& is_bad,
                       const char* advice) {
  const Tensor& x2 = *ctx.Input(1);
  const bool is_checked = ((x2.GetDataType() == DataTypeOf<Ts>()) || ...);
  if (!is_checked || ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  std::atomic<int64_t> first = INT64_MAX;
  int64_t value = 0;
  const uint32_t status = Dispatch(types, x2, [&]<typename T>() {
    const T* values = DataOf<T>(&x2);
    const uint32_t scanned =
        ForEachBlock(ctx, x2.NumElements(), 1, [&](int64_t begin, int64_t end) {
          T has_bad = 0;  // A loop with no early exit is vectorized.
          for (int64_t i = begin; i < end; ++i) has_bad |= static_cast<T>(is_bad(values[i]));
          if (has_bad == 0) return;
          while (!is_bad(values[begin])) ++begin;
          for (int64_t known = first;
               begin < known && !first.compare_exchange_weak(known, begin);) {
          }
        });
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    if (first != INT64_MAX) value = static_cast<int64_t>(values[first]);
    return scanned;
  });
  if (status != KERNEL_STATUS_OK || first == INT64_MAX) return status;
  KERNEL_LOG_ERROR("x2%s is %d, but %s", CoordinatesOf(x2, first), value, advice);
  return KERNEL_STATUS_PARAM_INVALID;
}

}  // namespace

uint32_t CheckIntegerDivisors(const CpuKernelContext& ctx) {
  return CheckEachOfX2(
      ctx, kSignedTypes | kUnsignedTypes, [](auto divisor) { return divisor == 0; },
      "integers cannot be divided by zero; use nonzero divisors, or floats");
}

uint32_t CheckIntegerExponents(const CpuKernelContext& ctx) {
  return CheckEachOfX2(
      ctx, kSignedTypes, [](auto exponent) { return exponent < 0; },
      "integers have no negative powers; use exponents of 0 or more, or floats");
}

REGISTER_SIMD_KERNEL("Add", ComputeAdd);
REGISTER_SIMD_KERNEL("Sub", ComputeSub);
REGISTER_SIMD_KERNEL("Mul", ComputeMul);
REGISTER_SIMD_KERNEL("RealDiv", ComputeRealDiv);
REGISTER_SIMD_KERNEL("FloorDiv", ComputeFloorDiv);
REGISTER_SIMD_KERNEL("FloorMod", ComputeFloorMod);
REGISTER_SIMD_KERNEL("Pow", ComputePow);

}  // namespace aicpu
#endif
