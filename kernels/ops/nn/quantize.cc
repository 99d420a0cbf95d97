#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <mutex>

#include "kernels/loops/blocks.h"
#include "kernels/loops/kernel_of.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/quantize.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/math_functions-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using Floats = hn::Vec<WideTag<float>>;

struct Span {
  float lowest = 0;
  float highest = 0;
  bool has_nan = false;
};

Span SpanOf(const float* x, int64_t count) {
  const WideTag<float> d;
  Floats lowest[2] = {hn::Zero(d), hn::Zero(d)};
  Floats highest[2] = {hn::Zero(d), hn::Zero(d)};
  auto is_nan = hn::FirstN(d, 0);
  const auto take = [&](int chain, Floats value) OPSERVE_VECTOR_LAMBDA {
    lowest[chain] = hn::Min(lowest[chain], value);
    highest[chain] = hn::Max(highest[chain], value);
    is_nan = hn::Or(is_nan, hn::IsNaN(value));
  };
  int64_t i = 0;
  for (; i + 2 * kLanes<float> <= count; i += 2 * kLanes<float>) {
    take(0, hn::LoadU(d, x + i));
    take(1, hn::LoadU(d, x + i + kLanes<float>));
  }
  for (; i < count; i += kLanes<float>) take(0, LoadUpTo(count - i, d, x + i, hn::Zero(d)));
  return {hn::GetLane(hn::MinOfLanes(d, hn::Min(lowest[0], lowest[1]))),
          hn::GetLane(hn::MaxOfLanes(d, hn::Max(highest[0], highest[1]))),
          !hn::AllFalse(d, is_nan)};
}

void Quantize(const float* x, int64_t count, float scale, float zero_point, uint8_t* y) {
  const WideTag<float> d;
  const hn::Rebind<uint8_t, WideTag<float>> as_bytes;
  ForEachVector<float>(count, [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
    const Floats steps = hn::Div(LoadUpTo(lanes, d, x + i, hn::Zero(d)), hn::Set(d, scale));
    const Floats level = hn::Add(hn::Round(steps), hn::Set(d, zero_point));
    const Floats clamped =
        hn::IfThenElseZero(hn::Gt(level, hn::Zero(d)), hn::Min(level, hn::Set(d, 255)));
    // Adding 2^23 leaves the integer in the low bits.
    const auto bits =
        hn::BitCast(hn::ScalableTag<uint32_t>(), hn::Add(clamped, hn::Set(d, 0x1p23F)));
    uint8_t bytes[kLanes<float>];
    hn::StoreU(hn::TruncateTo(as_bytes, bits), as_bytes, bytes);
    std::memcpy(y + i, bytes, lanes);
  });
}

}  // namespace

uint32_t ComputeDynamicQuantizeLinear(CpuKernelContext& ctx) {
  const float* const x = DataOf<float>(ctx.Input(0));
  const int64_t count = ctx.Input(0)->NumElements();
  std::mutex mutex;
  Span all;
  const auto measure = [&](int64_t begin, int64_t end) {
    const Span part = SpanOf(x + begin, end - begin);
    const std::lock_guard lock(mutex);
    all = {std::min(all.lowest, part.lowest), std::max(all.highest, part.highest),
           all.has_nan || part.has_nan};
  };
  if (const uint32_t status = ForEachBlock(ctx, count, 2, measure)) return status;

  const float scale = all.has_nan                 ? NAN
                      : all.lowest == all.highest ? 1
                                                  : (all.highest - all.lowest) / 255;
  uint8_t zero_point = 0;
  const float depth = -all.lowest;
  Quantize(&depth, 1, scale, 0, &zero_point);
  *DataOf<float>(ctx.Output(1)) = scale;
  *DataOf<uint8_t>(ctx.Output(2)) = zero_point;
  auto* const y = DataOf<uint8_t>(ctx.Output(0));
  return ForEachBlock(ctx, count, 4, [&](int64_t begin, int64_t end) {
    Quantize(x + begin, end - begin, scale, zero_point, y + begin);
  });
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("DynamicQuantizeLinear", ComputeDynamicQuantizeLinear);
}  // namespace aicpu
#endif
