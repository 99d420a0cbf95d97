#include <utility>

#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

enum class PartsAre { kInputs, kOutputs };

// Seen as matrices whose rows begin at `axis`, the parts lie side by side in `whole`.
uint32_t CopyParts(const CpuKernelContext& ctx, const Tensor* whole, int64_t axis, PartsAre parts,
                   uint32_t count) {
  if (whole->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::vector<int64_t> dims = DimsOf(whole);
  const int64_t rows = CountOf(dims, 0, AxisIndex(axis, dims.size()));
  const View matrix(*whole, {rows, whole->NumElements() / rows});
  std::vector<StridedCopy> copies;
  copies.reserve(count);
  int64_t column = 0;
  for (uint32_t i = 0; i < count; ++i) {
    const Tensor& part = parts == PartsAre::kInputs ? *ctx.Input(i) : *ctx.Output(i);
    const int64_t width = part.NumElements() / rows;
    StridedCopy copy = {View(part, {rows, width}), matrix};
    copy.to.Narrow(1, column, width);
    if (parts == PartsAre::kOutputs) std::swap(copy.from, copy.to);
    copies.push_back(std::move(copy));
    column += width;
  }
  return CopyAll(ctx, copies);
}

uint32_t ComputeConcatV2(const CpuKernelContext& ctx) {
  const uint32_t count = ctx.GetInputsSize() - 1;
  return CopyParts(ctx, ctx.Output(0), IntegerAt(ctx.Input(count), 0), PartsAre::kInputs, count);
}

uint32_t ComputePack(const CpuKernelContext& ctx) {
  return CopyParts(ctx, ctx.Output(0), ctx.GetAttr("axis")->GetInt(), PartsAre::kInputs,
                   ctx.GetInputsSize());
}

uint32_t ComputeUnpack(const CpuKernelContext& ctx) {
  return CopyParts(ctx, ctx.Input(0), ctx.GetAttr("axis")->GetInt(), PartsAre::kOutputs,
                   ctx.GetOutputsSize());
}

uint32_t ComputeSplit(const CpuKernelContext& ctx) {
  return CopyParts(ctx, ctx.Input(1), IntegerAt(ctx.Input(0), 0), PartsAre::kOutputs,
                   ctx.GetOutputsSize());
}

uint32_t ComputeSplitV(const CpuKernelContext& ctx) {
  return CopyParts(ctx, ctx.Input(0), IntegerAt(ctx.Input(2), 0), PartsAre::kOutputs,
                   ctx.GetOutputsSize());
}

REGISTER_CPU_KERNEL("ConcatV2", KernelOf<ComputeConcatV2>);
REGISTER_CPU_KERNEL("Pack", KernelOf<ComputePack>);
REGISTER_CPU_KERNEL("Unpack", KernelOf<ComputeUnpack>);
REGISTER_CPU_KERNEL("Split", KernelOf<ComputeSplit>);
REGISTER_CPU_KERNEL("SplitV", KernelOf<ComputeSplitV>);

}  // namespace
}  // namespace aicpu
