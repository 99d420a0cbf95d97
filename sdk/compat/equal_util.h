#pragma once

#include <cstdint>

#include "bcast.h"
#include "cpu_kernel_utils.h"
#include "kernel_util.h"

namespace aicpu {

// Writes to output 0 where inputs 0 and 1, broadcast, are equal; or where they are not.
template <typename T>
uint32_t EqualCompute(const CpuKernelContext& ctx, bool wants_equal) {
  constexpr int64_t kElementsPerRange = 1 << 14;
  if (const uint32_t status = NormalMathCheck(ctx)) return status;
  BCalcInfo tensors;
  tensors.input_0 = ctx.Input(0);
  tensors.input_1 = ctx.Input(1);
  tensors.output = ctx.Output(0);
  Bcast bcast;
  if (const uint32_t status = bcast.GenerateBcastInfo(tensors)) return status;

  const T* x = static_cast<const T*>(tensors.input_0->GetData());
  const T* y = static_cast<const T*>(tensors.input_1->GetData());
  bool* result = static_cast<bool*>(tensors.output->GetData());
  const auto compare = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const bool is_equal = x[bcast.GetBroadcastXIndex(i)] == y[bcast.GetBroadcastYIndex(i)];
      result[i] = is_equal == wants_equal;
    }
  };
  return CpuKernelUtils::ParallelFor(ctx, tensors.output->NumElements(), kElementsPerRange,
                                     compare);
}

}  // namespace aicpu
