// The careful passes that follow a sum in which something overflowed.
#pragma once

#include <cstdint>

#include "cpu_context.h"
#include "kernels/loops/reduce/reduction.h"

namespace aicpu {

// Whether a tensor of floats or complex numbers holds an infinity or NaN. Others never do.
bool HasNonFinite(const Tensor& tensor);

// Sums anew those lines of the first output in which an overflow spoiled a running sum. Lines have
// `length` real numbers, `inner` apart. Returns a kernel status.
uint32_t MendRunningSums(const CpuKernelContext& ctx, int64_t outer, int64_t length, int64_t inner,
                         ScanOrder order);

}  // namespace aicpu
