#pragma once

#include "cpu_kernel.h"

namespace aicpu {

class SubMConv3dCubeCpuKernel : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override;
};

}  // namespace aicpu
