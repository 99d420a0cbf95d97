#include "kernels/loops/blocks.h"

#include "kernels/aicpu/state.h"

namespace aicpu {

int64_t CostPerElement(const CpuKernelContext& ctx) {
  return ctx.impl().run.call.prototype->info.cost_per_element;
}

}  // namespace aicpu
