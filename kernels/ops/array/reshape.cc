#include <algorithm>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// The shape function has already given the output its shape.
uint32_t ShareFirstInput(const CpuKernelContext& ctx) {
  return opserve::ShareInputAsOutput(ctx, 0, 0) ? KERNEL_STATUS_OK : KERNEL_STATUS_INNER_ERROR;
}

uint32_t ComputeShape(const CpuKernelContext& ctx) {
  return Dispatch(kIndexTypes, *ctx.Output(0), [&]<typename T>() -> uint32_t {
    std::ranges::transform(DimsOf(ctx.Input(0)), DataOf<T>(ctx.Output(0)),
                           [](int64_t dim) { return static_cast<T>(dim); });
    return KERNEL_STATUS_OK;
  });
}

REGISTER_CPU_KERNEL("Reshape", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("ReshapeCust", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("Identity", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("Squeeze", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("Unsqueeze", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("ExpandDims", KernelOf<ShareFirstInput>);
REGISTER_CPU_KERNEL("Shape", KernelOf<ComputeShape>);

}  // namespace
}  // namespace aicpu
