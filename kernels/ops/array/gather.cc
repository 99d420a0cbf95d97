#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/index_map.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

// x is [batches, outer, size] rows, and y is [batches, outer, indices of one batch] items.
uint32_t ComputeGatherV2(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Input(0));
  const std::vector<int64_t> index_dims = DimsOf(ctx.Input(1));
  const size_t axis = AxisIndex(IntegerAt(ctx.Input(2), 0), dims.size());
  const size_t batch_dims = AxisIndex(ctx.GetAttr("batch_dims")->GetInt(), index_dims.size());
  const int64_t size = dims[axis];
  const int64_t outer = CountOf(dims, batch_dims, axis);
  const int64_t per_batch = CountOf(index_dims, batch_dims, index_dims.size());
  const IndexMap::ItemAxis items[] = {
      {CountOf(dims, 0, batch_dims), outer * size, per_batch}, {outer, size, 0}, {per_batch, 0, 1}};
  const IndexMap map("indices", *ctx.Input(1), {{size, 1}}, items);
  return Gather(ctx, map, *ctx.Input(0), *ctx.Output(0));
}

uint32_t ComputeGatherNd(const CpuKernelContext& ctx) {
  const IndexMap map = IndexMap::OfCoordinates(*ctx.Input(1), DimsOf(ctx.Input(0)));
  return Gather(ctx, map, *ctx.Input(0), *ctx.Output(0));
}

uint32_t ComputeGatherElements(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Input(0));
  const size_t axis = AxisIndex(ctx.GetAttr("dim")->GetInt(), dims.size());
  const IndexMap map = IndexMap::OfElements("index", *ctx.Input(1), dims, axis);
  return Gather(ctx, map, *ctx.Input(0), *ctx.Output(0));
}

REGISTER_CPU_KERNEL("GatherV2", KernelOf<ComputeGatherV2>);
REGISTER_CPU_KERNEL("GatherNd", KernelOf<ComputeGatherNd>);
REGISTER_CPU_KERNEL("GatherElements", KernelOf<ComputeGatherElements>);

}  // namespace
}  // namespace aicpu
