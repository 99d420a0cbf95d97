#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>

#include "kernels/loops/elementwise/copy_input.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/sign_and_rounding.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

struct Negation {
  template <class D, class V>
  V operator()(D d, V x) const {
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      return hn::Xor(x, hn::SignBit(d));
    } else {
      const hn::RebindToUnsigned<D> du;
      return hn::BitCast(d, hn::Sub(hn::Zero(du), hn::BitCast(du, x)));
    }
  }

  template <typename T>
  std::complex<T> operator()(std::complex<T> x) const {
    return -x;
  }
};

struct Magnitude {
  template <class D, class V>
  V operator()(D /*d*/, V x) const {
    return hn::Abs(x);
  }
};

// sqrt(re^2 + im^2), scaled by a power of two where the squares would leave the range.
template <class D, class V>
HWY_INLINE V Modulus(D d, V re, V im) {
  const V larger = hn::Max(hn::Abs(re), hn::Abs(im));
  constexpr auto kSafe = ByPrecision<D>(0x1p50F, 0x1p500);
  constexpr auto kScale = ByPrecision<D>(0x1p100F, 0x1p600);
  const V scale = hn::IfThenElse(
      hn::Gt(larger, hn::Set(d, kSafe)), hn::Set(d, 1 / kScale),
      hn::IfThenElse(hn::Lt(larger, hn::Set(d, 1 / kSafe)), hn::Set(d, kScale), hn::Set(d, 1)));
  const V a = hn::Mul(re, scale);
  const V b = hn::Mul(im, scale);
  const V modulus = hn::Div(hn::Sqrt(hn::MulAdd(a, a, hn::Mul(b, b))), scale);
  return hn::IfThenElse(hn::Or(hn::IsInf(re), hn::IsInf(im)), hn::Inf(d), modulus);
}

template <typename T>
void ModuliOfRun(const Run& run) {
  const WideTag<T> d;
  for (int64_t next = 0; next < run.count; next += kLanes<T>) {
    const int64_t i = std::min(next, run.count - kLanes<T>);
    auto re = hn::Zero(d);
    auto im = hn::Zero(d);
    hn::LoadInterleaved2(d, run.inputs[0].At<T>(2 * i), re, im);
    hn::StoreU(Modulus(d, re, im), d, static_cast<T*>(run.output) + i);
  }
}

template <typename T>
uint32_t MapModuli(const CpuKernelContext& ctx) {
  const auto compute = [](const Run& run) { ModuliOfRun<T>(run); };
  return Broadcast(ctx, {.compute = compute, .lanes = kLanes<T>});
}

struct Signum {
  template <class D, class V>
  V operator()(D d, V x) const {
    const V one = hn::Set(d, 1);
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      const V sign = hn::IfThenZeroElse(hn::Eq(x, hn::Zero(d)), hn::CopySignToAbs(one, x));
      return hn::IfThenElse(hn::IsNaN(x), x, sign);
    } else if constexpr (hwy::IsSigned<hn::TFromD<D>>()) {
      return hn::Max(hn::Min(x, one), hn::Set(d, -1));
    } else {
      return hn::Min(x, one);
    }
  }
};

enum class Direction { kDown, kUp, kToEven };

template <Direction kDirection>
struct ToInteger {
  template <class D, class V>
  V operator()([[maybe_unused]] D d, V x) const {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // Highway's emulation gives some zeros the wrong sign.
    return EachLane(d, x, [](auto lane) {
      if (kDirection == Direction::kDown) return std::floor(lane);
      return kDirection == Direction::kUp ? std::ceil(lane) : std::nearbyint(lane);
    });
#else
    if (kDirection == Direction::kDown) return hn::Floor(x);
    return kDirection == Direction::kUp ? hn::Ceil(x) : hn::Round(x);
#endif
  }
};

template <Direction kDirection>
uint32_t MapToIntegers(const CpuKernelContext& ctx) {
  if (!HasTypeIn(kFloatTypes, *ctx.Input(0))) return CopyInput(ctx);
  return MapUnary(ctx, kFloatTypes, ToInteger<kDirection>());
}

}  // namespace

uint32_t ComputeNeg(CpuKernelContext& ctx) {
  return MapUnary(ctx, kRealTypes | kComplexTypes, Negation());
}

uint32_t ComputeAbs(CpuKernelContext& ctx) {
  const Tensor& x = *ctx.Input(0);
  if (HasTypeIn(kUnsignedTypes, x)) return CopyInput(ctx);
  if (x.GetDataType() == DT_COMPLEX64) return MapModuli<float>(ctx);
  if (x.GetDataType() == DT_COMPLEX128) return MapModuli<double>(ctx);
  return MapUnary(ctx, kFloatTypes | kSignedTypes, Magnitude());
}

uint32_t ComputeSign(CpuKernelContext& ctx) { return MapUnary(ctx, kRealTypes, Signum()); }
uint32_t ComputeFloor(CpuKernelContext& ctx) { return MapToIntegers<Direction::kDown>(ctx); }
uint32_t ComputeCeil(CpuKernelContext& ctx) { return MapToIntegers<Direction::kUp>(ctx); }
uint32_t ComputeRound(CpuKernelContext& ctx) { return MapToIntegers<Direction::kToEven>(ctx); }

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Neg", ComputeNeg);
REGISTER_SIMD_KERNEL("Abs", ComputeAbs);
REGISTER_SIMD_KERNEL("Sign", ComputeSign);
REGISTER_SIMD_KERNEL("Floor", ComputeFloor);
REGISTER_SIMD_KERNEL("Ceil", ComputeCeil);
REGISTER_SIMD_KERNEL("Round", ComputeRound);
}  // namespace aicpu
#endif
