// A loop for each pair of 13 dtypes would be slow to compile, so a cast takes up to three steps
// through the L1 cache: a small dtype widens to a hub that holds all its values, the hub converts,
// and a float narrows. The loops are plain enough for the compiler to vectorize for each target.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/loops/elementwise/copy_input.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/simd/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/cast.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using CastStep = void (*)(const void* from, int64_t count, void* to);

template <typename From, typename To, To (*kConvert)(From)>
void CastEach(const void* __restrict from, int64_t count, void* __restrict to) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(to)[i] = kConvert(static_cast<const From*>(from)[i]);
  }
}

template <typename From, typename To>
void CastNarrowFloats(const void* from, int64_t count, void* to) {
  Convert(static_cast<const From*>(from), count, static_cast<To*>(to));
}

template <typename From, typename To>
HWY_INLINE To AsInC(From x) {
  return static_cast<To>(x);  // NOLINT(bugprone-signed-char-misuse): an int8 is a number.
}

template <typename From, typename To>
HWY_INLINE To OneIfNonzero(From x) {
  return x != 0;
}

// Masks take the place of branches, around which the compiler would not vectorize.
template <typename From, typename To>
HWY_INLINE To Saturated(From x) {
  using Bits = hwy::MakeSigned<From>;
  using Limits = std::numeric_limits<To>;
  const bool is_low = x <= static_cast<From>(Limits::min());
  const bool is_high = x >= 2 * static_cast<From>(To{1} << (Limits::digits - 1));
  const Bits keep = -Bits{!is_low} & -Bits{!is_high} & -Bits{!std::isnan(x)};
  const auto truncated = static_cast<To>(std::bit_cast<From>(std::bit_cast<Bits>(x) & keep));
  return static_cast<To>(truncated | (is_low ? Limits::min() : 0) | (is_high ? Limits::max() : 0));
}

// Truncates, and sets the last bit if that was inexact. Narrowing such a float gives what narrowing
// x itself would: it is on a tie only if x is.
template <typename From>
HWY_INLINE float RoundedToOdd(From x) {
  if constexpr (std::integral<From> && sizeof(From) == 8) {
    // The same, to the 53 bits of a double.
    constexpr From kLostBits = 0x7FF;
    const From odd = (x | ((x & kLostBits) + kLostBits)) & ~kLostBits;
    x = std::abs(static_cast<double>(x)) < 0x1p53 ? x : odd;
  }
  const auto exact = static_cast<double>(x);
  const auto nearest = static_cast<float>(exact);
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(exact));
  return std::bit_cast<float>(truncated | (nearest != exact));
}

template <typename From, typename To>
constexpr CastStep StepBetween() {
  constexpr bool kAreIntegers = std::integral<From> && std::integral<To>;
  if constexpr (std::is_same_v<From, To> || (kAreIntegers && sizeof(To) == sizeof(From))) {
    return nullptr;
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    return CastEach<From, To, Saturated<From, To>>;
  } else if constexpr (kAreIntegers && sizeof(To) < sizeof(From)) {
    // Signs make no difference to wrapping.
    using Wider = std::make_unsigned_t<From>;
    using Narrower = std::make_unsigned_t<To>;
    return CastEach<Wider, Narrower, AsInC<Wider, Narrower>>;
  } else {
    return CastEach<From, To, AsInC<From, To>>;
  }
}

// To the dtype, or to the float that narrows to it. Null if the bits stay as they are.
template <typename Hub>
CastStep StepFromHub(const Tensor& y) {
  if (y.GetDataType() == DT_BOOL) return CastEach<Hub, uint8_t, OneIfNonzero<Hub, uint8_t>>;
  CastStep step = nullptr;
  Dispatch(kRealTypes, y, [&]<typename To>() {
    if constexpr (!NarrowFloat<To>) {
      step = StepBetween<Hub, To>();
    } else if constexpr (!std::is_same_v<Hub, float>) {
      step = CastEach<Hub, float, RoundedToOdd<Hub>>;
    }
    return KERNEL_STATUS_OK;
  });
  return step;
}

// Some may be null.
std::array<CastStep, 3> CastSteps(const Tensor& x, const Tensor& y) {
  std::array<CastStep, 3> steps = {};
  if (y.GetDataType() == DT_FLOAT16) steps[2] = CastNarrowFloats<float, Float16>;
  if (y.GetDataType() == DT_BF16) steps[2] = CastNarrowFloats<float, BFloat16>;
  if (x.GetDataType() == DT_BOOL) {
    return {CastEach<uint8_t, int32_t, OneIfNonzero<uint8_t, int32_t>>, StepFromHub<int32_t>(y),
            steps[2]};
  }
  Dispatch(kRealTypes, x, [&]<typename From>() {
    if constexpr (NarrowFloat<From>) {
      steps[0] = CastNarrowFloats<From, float>;
      steps[1] = StepFromHub<float>(y);
    } else {
      using Hub = std::conditional_t<std::is_same_v<From, uint32_t>, int64_t, decltype(+From())>;
      steps[0] = StepBetween<From, Hub>();
      steps[1] = StepFromHub<Hub>(y);
    }
    return KERNEL_STATUS_OK;
  });
  return steps;
}

}  // namespace

uint32_t ComputeCast(CpuKernelContext& ctx) {
  const Tensor* const x = ctx.Input(0);
  const Tensor* const y = ctx.Output(0);
  if (x->GetDataType() == y->GetDataType() && x->GetDataType() != DT_BOOL) return CopyInput(ctx);
  std::array<CastStep, 3> steps = CastSteps(*x, *y);
  const auto step_count = std::remove(steps.begin(), steps.end(), nullptr) - steps.begin();
  if (step_count == 0) return CopyInput(ctx);

  const int64_t x_size = GetSizeByDataType(x->GetDataType());
  const int64_t y_size = GetSizeByDataType(y->GetDataType());
  const auto* const x_data = DataOf<const std::byte>(x);
  auto* const y_data = DataOf<std::byte>(y);
  return ForEachBlock(ctx, x->NumElements(), 1, [&](int64_t begin, int64_t end) {
    if (step_count == 1) {
      return steps[0](x_data + begin * x_size, end - begin, y_data + begin * y_size);
    }
    constexpr int64_t kChunk = 1024;
    alignas(64) std::byte between[2][kChunk * sizeof(int64_t)];
    for (int64_t first = begin; first < end; first += kChunk) {
      const std::byte* from = x_data + first * x_size;
      for (int64_t i = 0; i < step_count; ++i) {
        std::byte* const to = i + 1 == step_count ? y_data + first * y_size : between[i];
        steps[i](from, std::min(kChunk, end - first), to);
        from = to;
      }
    }
  });
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Cast", ComputeCast);
}  // namespace aicpu
#endif
