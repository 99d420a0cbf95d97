// For the dtypes that an elementwise operator leaves as they are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"

namespace aicpu {

// Copies the first input to the first output. Returns a kernel status.
inline uint32_t CopyInput(const CpuKernelContext& ctx) {
  const auto* const x = DataOf<const std::byte>(ctx.Input(0));
  auto* const y = DataOf<std::byte>(ctx.Output(0));
  const int64_t size = GetSizeByDataType(ctx.Input(0)->GetDataType());
  return ForEachBlock(ctx, ctx.Input(0)->NumElements(), 1, [&](int64_t begin, int64_t end) {
    std::memcpy(y + begin * size, x + begin * size, (end - begin) * size);
  });
}

}  // namespace aicpu
