#include <utility>

#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

// Fills the output, in order, with what these axes walk through in the first input.
uint32_t CopyAlong(const CpuKernelContext& ctx, View x, std::vector<View::Axis> axes) {
  x.axes = std::move(axes);
  std::vector<int64_t> sizes;
  sizes.reserve(x.axes.size());
  for (const View::Axis& axis : x.axes) sizes.push_back(axis.size);
  return Copy(ctx, std::move(x), View(*ctx.Output(0), sizes));
}

uint32_t ComputeTranspose(const CpuKernelContext& ctx) {
  View x(*ctx.Input(0));
  std::vector<View::Axis> axes(x.axes.size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
    axes[axis] = x.axes[AxisIndex(IntegerAt(ctx.Input(1), axis), axes.size())];
  }
  return CopyAlong(ctx, std::move(x), std::move(axes));
}

uint32_t ComputeTile(const CpuKernelContext& ctx) {
  View x(*ctx.Input(0));
  std::vector<View::Axis> axes;
  for (int64_t axis = 0; axis < std::ssize(x.axes); ++axis) {
    axes.insert(axes.end(), {{IntegerAt(ctx.Input(1), axis), 0}, x.axes[axis]});
  }
  return CopyAlong(ctx, std::move(x), std::move(axes));
}

uint32_t ComputeBroadcastTo(const CpuKernelContext& ctx) {
  View x(*ctx.Input(0));
  View y(*ctx.Output(0));
  x.axes.insert(x.axes.begin(), y.axes.size() - x.axes.size(), {1, 0});
  for (size_t axis = 0; axis < y.axes.size(); ++axis) {
    if (x.axes[axis].size == 1) x.axes[axis] = {y.axes[axis].size, 0};
  }
  return Copy(ctx, std::move(x), std::move(y));
}

REGISTER_CPU_KERNEL("Transpose", KernelOf<ComputeTranspose>);
REGISTER_CPU_KERNEL("Expand", KernelOf<ComputeBroadcastTo>);
REGISTER_CPU_KERNEL("Tile", KernelOf<ComputeTile>);
REGISTER_CPU_KERNEL("BroadcastTo", KernelOf<ComputeBroadcastTo>);

}  // namespace
}  // namespace aicpu
