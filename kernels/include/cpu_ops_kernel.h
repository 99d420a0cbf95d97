// The kernel base class and its registration, without Eigen. cpu_kernel.h brings in more.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpu_context.h"

namespace aicpu {

// An operator's computation. A new object serves each call, and each block of a block operator.
// The virtual functions are part of the plugin ABI.
class OPSERVE_API CpuKernel {
 public:
  virtual ~CpuKernel();

  // Returns 0, or 1 (KERNEL_STATUS_PARAM_INVALID) to blame the request, or any other value to
  // blame itself. What it logged with KERNEL_LOG_ERROR goes to the client.
  virtual uint32_t Compute(CpuKernelContext& ctx) = 0;
};

}  // namespace aicpu

namespace opserve {

using KernelFactory = std::unique_ptr<aicpu::CpuKernel> (*)();

// The first registration for an operator wins. The result exists only to initialize a static.
OPSERVE_API bool RegisterKernel(const std::string& op_type, KernelFactory factory);

template <typename Kernel>
std::unique_ptr<aicpu::CpuKernel> MakeKernel() {
  return std::unique_ptr<aicpu::CpuKernel>(new Kernel());
}

}  // namespace opserve

// Makes a class the kernel of `op_type`, a string that names a prototype.
#define REGISTER_CPU_KERNEL(op_type, ...)                  \
  static const bool OPSERVE_UNIQUE_NAME(opserve_kernel_) = \
      ::opserve::RegisterKernel(op_type, &::opserve::MakeKernel<__VA_ARGS__>)
