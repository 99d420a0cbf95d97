// The two ways to make a function the kernel of an operator.
#pragma once

#include <cstdint>

#include "cpu_ops_kernel.h"

namespace aicpu {

// The kernel that calls kCompute(ctx, kArguments...), for REGISTER_CPU_KERNEL.
template <auto kCompute, auto... kArguments>
class KernelOf final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override { return kCompute(ctx, kArguments...); }
};

}  // namespace aicpu

// Makes `compute`, a function in aicpu::HWY_NAMESPACE with the signature of CpuKernel::Compute, the
// kernel of `op_type`. Each call runs the version for the best SIMD target that the CPU has. Use it
// in namespace aicpu, under `#if HWY_ONCE`.
#define REGISTER_SIMD_KERNEL(op_type, compute)         \
  HWY_EXPORT(compute);                                 \
  class compute##Kernel final : public CpuKernel {     \
   public:                                             \
    uint32_t Compute(CpuKernelContext& ctx) override { \
      return HWY_DYNAMIC_DISPATCH(compute)(ctx);       \
    }                                                  \
  };                                                   \
  REGISTER_CPU_KERNEL(op_type, compute##Kernel)
