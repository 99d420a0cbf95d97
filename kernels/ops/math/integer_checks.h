// The values of x2 that integer arithmetic refuses.
#pragma once

#include <cstdint>

#include "cpu_context.h"

namespace aicpu {

// These return a kernel status, and name the first element of x2 that integers cannot take.
uint32_t CheckIntegerDivisors(const CpuKernelContext& ctx);
uint32_t CheckIntegerExponents(const CpuKernelContext& ctx);

}  // namespace aicpu
