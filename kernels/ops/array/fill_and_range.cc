#include <algorithm>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {
namespace {

uint32_t ComputeFill(const CpuKernelContext& ctx) {
  return FillWith(ctx, ctx.Input(1)->GetData(), *ctx.Output(0));
}

// Unsigned arithmetic gives the bits of signed ranges too.
template <typename Unsigned>
uint32_t WriteIntegerRange(const CpuKernelContext& ctx) {
  return ForEachBlock(ctx, ctx.Output(0)->NumElements(), 1, [&](int64_t begin, int64_t end) {
    const Unsigned delta = *DataOf<Unsigned>(ctx.Input(2));
    auto value = static_cast<Unsigned>(*DataOf<Unsigned>(ctx.Input(0)) +
                                       static_cast<uint64_t>(begin) * delta);
    auto* y = DataOf<Unsigned>(ctx.Output(0));
    for (int64_t i = begin; i < end; ++i, value += delta) y[i] = value;
  });
}

template <typename T>
uint32_t WriteFloatRange(const CpuKernelContext& ctx) {
  const auto read = [&](uint32_t input) -> double {
    Wide<T> value = 0;
    Convert(DataOf<T>(ctx.Input(input)), 1, &value);
    return value;
  };
  return ForEachBlock(ctx, ctx.Output(0)->NumElements(), 2, [&](int64_t begin, int64_t end) {
    constexpr int64_t kChunk = 512;
    const double start = read(0);
    const double delta = read(2);
    Wide<T> values[kChunk];
    for (int64_t first = begin; first < end; first += kChunk) {
      // Only a 32-bit counter converts to double in a vector.
      const auto count = static_cast<int32_t>(std::min(kChunk, end - first));
      for (int32_t i = 0; i < count; ++i) {
        values[i] = static_cast<Wide<T>>(start + (static_cast<double>(first) + i) * delta);
      }
      Convert(values, count, DataOf<T>(ctx.Output(0)) + first);
    }
  });
}

uint32_t ComputeRange(const CpuKernelContext& ctx) {
  return Dispatch(kRealTypes, *ctx.Output(0), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      return WriteIntegerRange<std::make_unsigned_t<T>>(ctx);
    } else {
      return WriteFloatRange<T>(ctx);
    }
  });
}

REGISTER_CPU_KERNEL("Fill", KernelOf<ComputeFill>);
REGISTER_CPU_KERNEL("Range", KernelOf<ComputeRange>);

}  // namespace
}  // namespace aicpu
