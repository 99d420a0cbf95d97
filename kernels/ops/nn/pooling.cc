#include "kernels/loops/conv/pooling.h"

#include <optional>
#include <string>
#include <vector>

#include "kernels/loops/kernel_of.h"
#include "kernels/ops/nn/windows.h"

namespace aicpu {
namespace {

WindowLists PoolListsOf(const CpuKernelContext& ctx, const DenseOperand& x) {
  const std::vector<int64_t> ones(x.dims().size(), 1);
  const bool is_3d = x.dims().size() == 5;
  if (!is_3d && ctx.GetAttr("global_pooling")->GetBool())
    return {x.dims(), ones, ones, {0, 0, 0, 0}};

  WindowLists lists = {ones, ctx.GetAttr("strides")->GetListInt(),
                       is_3d ? ctx.GetAttr("dilation")->GetListInt() : ones,
                       ctx.GetAttr("pads")->GetListInt()};
  const std::vector<int64_t> ksize = ctx.GetAttr("ksize")->GetListInt();
  for (size_t i = 0; i < ksize.size(); ++i) lists.kernel[i] = ksize[x.axes()[i]];
  if (!is_3d && ctx.GetAttr("padding_mode")->GetString() == "SAME") lists.pads = {-1, -1, -1, -1};
  return lists;
}

// Without a divisor, takes the largest.
uint32_t ComputePool(const CpuKernelContext& ctx, std::optional<PoolDivisor> divisor) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::string layout = ctx.GetAttr("data_format")->GetString();
  DenseOperand x(ctx, ctx.Input(0), layout);
  DenseOperand y(ctx, ctx.Output(0), layout);
  std::optional<DenseOperand> argmax;
  if (ctx.GetOutputsSize() > 1) argmax.emplace(ctx, ctx.Output(1), layout);
  const KernelWorkers workers(ctx);
  const auto pool = [&]<typename T>() {
    const Pooling<T> pooling = {WindowOver(x, y, PoolListsOf(ctx, x)), x.dims()[0] * x.dims()[1],
                                x.data<T>(), y.data<T>()};
    return divisor ? PoolMean(workers, pooling, *divisor)
                   : PoolLargest(workers, pooling, argmax ? argmax->data<int64_t>() : nullptr);
  };
  return StatusOfFinishing(x.Load() && y.Reserve() && (!argmax || argmax->Reserve()) &&
                           WithDenseFloat(ctx.Input(0), pool) && y.Store() &&
                           (!argmax || argmax->Store()));
}

uint32_t ComputeMaxPool(const CpuKernelContext& ctx) { return ComputePool(ctx, std::nullopt); }

uint32_t ComputeAvgPoolV2(const CpuKernelContext& ctx) {
  return ComputePool(ctx, PoolDivisor{.counts_padding = !ctx.GetAttr("exclusive")->GetBool()});
}

uint32_t ComputeAvgPool3D(const CpuKernelContext& ctx) {
  return ComputePool(ctx, PoolDivisor{ctx.GetAttr("divisor_override")->GetInt(),
                                      ctx.GetAttr("count_include_pad")->GetBool()});
}

REGISTER_CPU_KERNEL("MaxPoolV3", KernelOf<ComputeMaxPool>);
REGISTER_CPU_KERNEL("MaxPool3DWithArgmax", KernelOf<ComputeMaxPool>);
REGISTER_CPU_KERNEL("AvgPoolV2", KernelOf<ComputeAvgPoolV2>);
REGISTER_CPU_KERNEL("AvgPool3D", KernelOf<ComputeAvgPool3D>);

}  // namespace
}  // namespace aicpu
