#include <cstdint>
#include <numeric>
#include <vector>

#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/reduce/reduction.h"

namespace aicpu {
namespace {

uint32_t ComputeReduction(const CpuKernelContext& ctx, Reduction reduction) {
  return ReduceAxes(ctx, reduction, IntegersOf(ctx.Input(1)));
}

uint32_t ComputeReduceMean(const CpuKernelContext& ctx) {
  std::vector<int64_t> axes = IntegersOf(ctx.Input(1));
  if (axes.empty() && !ctx.GetAttr("noop_with_empty_axes")->GetBool()) {
    axes.resize(ctx.Input(0)->GetTensorShape()->GetDims());
    std::iota(axes.begin(), axes.end(), 0);
  }
  return ReduceAxes(ctx, Reduction::kMean, axes);
}

uint32_t ComputeArgExtreme(const CpuKernelContext& ctx, Reduction reduction) {
  return LocateExtremes(ctx, reduction, IntegerAt(ctx.Input(1), 0));
}

uint32_t ComputeCumsum(const CpuKernelContext& ctx) {
  return SumCumulatively(ctx, IntegerAt(ctx.Input(1), 0),
                         {.is_exclusive = ctx.GetAttr("exclusive")->GetBool(),
                          .is_reversed = ctx.GetAttr("reverse")->GetBool()});
}

}  // namespace

REGISTER_CPU_KERNEL("ReduceSum", KernelOf<ComputeReduction, Reduction::kSum>);
REGISTER_CPU_KERNEL("ReduceMean", KernelOf<ComputeReduceMean>);
REGISTER_CPU_KERNEL("ReduceProd", KernelOf<ComputeReduction, Reduction::kProduct>);
REGISTER_CPU_KERNEL("ReduceMax", KernelOf<ComputeReduction, Reduction::kMax>);
REGISTER_CPU_KERNEL("ReduceMin", KernelOf<ComputeReduction, Reduction::kMin>);
REGISTER_CPU_KERNEL("ReduceAny", KernelOf<ComputeReduction, Reduction::kMax>);
REGISTER_CPU_KERNEL("ReduceAll", KernelOf<ComputeReduction, Reduction::kMin>);
REGISTER_CPU_KERNEL("ArgMaxV2", KernelOf<ComputeArgExtreme, Reduction::kMax>);
REGISTER_CPU_KERNEL("ArgMin", KernelOf<ComputeArgExtreme, Reduction::kMin>);
REGISTER_CPU_KERNEL("Cumsum", KernelOf<ComputeCumsum>);
REGISTER_CPU_KERNEL("AddN", KernelOf<SumInputs>);

}  // namespace aicpu
