#include "cpu_ops_kernel.h"
#include "opserve/kernel_memory.h"
#include "status.h"

namespace aicpu {
namespace {

// The shape function has already given the output its shape.
class ReshapeCustKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    return opserve::ShareInputAsOutput(ctx, 0, 0) ? KERNEL_STATUS_OK : KERNEL_STATUS_INNER_ERROR;
  }
};

REGISTER_CPU_KERNEL("ReshapeCust", ReshapeCustKernel);

}  // namespace
}  // namespace aicpu
