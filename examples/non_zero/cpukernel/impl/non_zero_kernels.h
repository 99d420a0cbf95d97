#pragma once

#include "cpu_kernel.h"

namespace aicpu {

class NonZeroCustCpuKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override;
};

}  // namespace aicpu
