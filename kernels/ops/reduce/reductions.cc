#include <cstdint>
#include <numeric>
#include <vector>

#include "cpu_ops_kernel.h"
#include "kernels/loops/reduction.h"

namespace aicpu {
namespace {

// The second input.
std::vector<int64_t> AxesToReduce(const CpuKernelContext& ctx) {
  const Tensor& axes = *ctx.Input(1);
  if (axes.GetDataType() == DT_INT32) {
    const auto* values = static_cast<const int32_t*>(axes.GetData());
    return {values, values + axes.NumElements()};
  }
  const auto* values = static_cast<const int64_t*>(axes.GetData());
  return {values, values + axes.NumElements()};
}

template <Reduction kReduction>
class ReduceKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    return ReduceAxes(ctx, kReduction, AxesToReduce(ctx));
  }
};

class ReduceMeanKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    std::vector<int64_t> axes = AxesToReduce(ctx);
    if (axes.empty() && !ctx.GetAttr("noop_with_empty_axes")->GetBool()) {
      axes.resize(ctx.Input(0)->GetTensorShape()->GetDims());
      std::iota(axes.begin(), axes.end(), 0);
    }
    return ReduceAxes(ctx, Reduction::kMean, axes);
  }
};

template <Reduction kReduction>
class ArgExtremeKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    return LocateExtremes(ctx, kReduction, AxesToReduce(ctx).front());
  }
};

class CumsumKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    return SumCumulatively(ctx, AxesToReduce(ctx).front(),
                           {.is_exclusive = ctx.GetAttr("exclusive")->GetBool(),
                            .is_reversed = ctx.GetAttr("reverse")->GetBool()});
  }
};

class AddNKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override { return SumInputs(ctx); }
};

}  // namespace

REGISTER_CPU_KERNEL("ReduceSum", ReduceKernel<Reduction::kSum>);
REGISTER_CPU_KERNEL("ReduceMean", ReduceMeanKernel);
REGISTER_CPU_KERNEL("ReduceProd", ReduceKernel<Reduction::kProduct>);
REGISTER_CPU_KERNEL("ReduceMax", ReduceKernel<Reduction::kMax>);
REGISTER_CPU_KERNEL("ReduceMin", ReduceKernel<Reduction::kMin>);
REGISTER_CPU_KERNEL("ReduceAny", ReduceKernel<Reduction::kMax>);
REGISTER_CPU_KERNEL("ReduceAll", ReduceKernel<Reduction::kMin>);
REGISTER_CPU_KERNEL("ArgMaxV2", ArgExtremeKernel<Reduction::kMax>);
REGISTER_CPU_KERNEL("ArgMin", ArgExtremeKernel<Reduction::kMin>);
REGISTER_CPU_KERNEL("Cumsum", CumsumKernel);
REGISTER_CPU_KERNEL("AddN", AddNKernel);

}  // namespace aicpu
