// All that a kernel usually needs:
//
//   namespace aicpu {
//   class ScaleCpuKernel : public CpuKernel {
//    public:
//     uint32_t Compute(CpuKernelContext& ctx) override;
//   };
//   REGISTER_CPU_KERNEL("Scale", ScaleCpuKernel);
//   }  // namespace aicpu
//
// The KERNEL_STATUS_ codes are in status.h, since kernels often declare their own.
#pragma once

#include <Eigen/Core>  // Eigen::half and Eigen::bfloat16 are DT_FLOAT16 and DT_BF16.
#include <cmath>
#include <iostream>

#include "cpu_attr_value.h"
#include "cpu_context.h"
#include "cpu_kernel_utils.h"
#include "cpu_ops_kernel.h"
#include "cpu_tensor.h"
#include "cpu_tensor_shape.h"
#include "cpu_types.h"
#include "cust_cpu_utils.h"
#include "kernel_log.h"
#include "opserve/kernel_memory.h"
