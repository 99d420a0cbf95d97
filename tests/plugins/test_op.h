// Short ways to write the operators of the test plugins.
#pragma once

#include <cstdint>

#include "cpu_kernel.h"
#include "cpu_kernel_utils.h"
#include "graph/operator_reg.h"
#include "opserve/kernel_memory.h"
#include "opserve/op_info.h"

// The body that follows is the kernel of `op_type`.
#define KERNEL(op_type)                                      \
  struct op_type##Kernel : aicpu::CpuKernel {                \
    uint32_t Compute(aicpu::CpuKernelContext& ctx) override; \
  };                                                         \
  constexpr const char* k##op_type = #op_type;               \
  REGISTER_CPU_KERNEL(k##op_type, op_type##Kernel);          \
  uint32_t op_type##Kernel::Compute(aicpu::CpuKernelContext& ctx)

// An operator from x to a y like it, which are floats. The body that follows is its kernel.
#define FLOAT_MAP(op_type)                                                            \
  REG_OP(op_type).INPUT(x, DT_FLOAT).OUTPUT(y, DT_FLOAT).OP_END_FACTORY_REG(op_type); \
  COMMON_INFER_FUNC_REG(op_type, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));              \
  KERNEL(op_type)

struct Floats {
  explicit Floats(const aicpu::CpuKernelContext& ctx)
      : x(static_cast<float*>(ctx.Input(0)->GetData())),
        y(static_cast<float*>(ctx.Output(0)->GetData())),
        count(ctx.Input(0)->NumElements()) {}

  // Returns success, so that a kernel can end with it.
  uint32_t Scale(float factor = 1) const {
    for (int64_t i = 0; i < count; ++i) y[i] = factor * x[i];
    return 0;
  }

  float* x;
  float* y;
  int64_t count;
};
