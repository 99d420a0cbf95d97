#include <string>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/scatter.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {
namespace {

uint32_t ComputeScatterElements(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Input(0));
  const size_t axis = AxisIndex(ctx.GetAttr("axis")->GetInt(), dims.size());
  const std::string reduction = ctx.GetAttr("reduction")->GetString();
  ScatterJob job = {.items = ctx.Input(2)->GetData(), .initial = ctx.Input(0)->GetData()};
  if (reduction == "none") job.combine = Combine::kReplace;
  if (reduction == "mul") job.combine = Combine::kMultiply;
  return Scatter(ctx, IndexMap::OfElements("indices", *ctx.Input(1), dims, axis), job,
                 *ctx.Output(0));
}

uint32_t ComputeScatterNd(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Output(0));
  const ScatterJob job = {.width = CountOf(dims, DimsOf(ctx.Input(0)).back(), dims.size()),
                          .items = ctx.Input(1)->GetData()};
  return Scatter(ctx, IndexMap::OfCoordinates(*ctx.Input(0), dims), job, *ctx.Output(0));
}

// y is [outer, depth, inner], and x is [outer, inner].
uint32_t ComputeOneHot(const CpuKernelContext& ctx) {
  const Tensor& y = *ctx.Output(0);
  const std::vector<int64_t> dims = DimsOf(&y);
  const size_t axis = AxisIndex(ctx.GetAttr("axis")->GetInt(), dims.size());
  const int64_t depth = dims[axis];
  const int64_t inner = CountOf(dims, axis + 1, dims.size());
  const IndexMap::ItemAxis items[] = {{CountOf(dims, 0, axis), depth * inner, inner},
                                      {inner, 1, 1}};
  const IndexMap map("x", *ctx.Input(0), {{depth, inner}}, items, NegativeIndex::kSkipped);
  if (const uint32_t status = FillWith(ctx, ctx.Input(3)->GetData(), y)) return status;
  return MarkRows(ctx, map, ctx.Input(2)->GetData(), y);
}

// Each of `ids` names a position on the first axis of the output.
IndexMap MapOfIds(const CpuKernelContext& ctx, const char* name, const Tensor& ids,
                  NegativeIndex negative, LargeIndex large) {
  const IndexMap::ItemAxis items[] = {{ids.NumElements(), 0, 1}};
  return {name, ids, {{DimsOf(ctx.Output(0)).front(), 1}}, items, negative, large};
}

uint32_t ComputeBincount(const CpuKernelContext& ctx) {
  const Tensor& weights = *ctx.Input(2);
  const Tensor& bins = *ctx.Output(0);
  const IndexMap map =
      MapOfIds(ctx, "array", *ctx.Input(0), NegativeIndex::kRefused, LargeIndex::kSkipped);
  if (weights.NumElements() > 0) return Scatter(ctx, map, {.items = weights.GetData()}, bins);
  return Dispatch(kRealTypes | kComplexTypes, bins, [&]<typename T>() {
    const Wide<T> wide_one = 1;
    T one = {};
    Convert(&wide_one, 1, &one);
    return Scatter(ctx, map, {.items = &one, .repeats_item = true}, bins);
  });
}

uint32_t ComputeUnsortedSegmentSum(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = DimsOf(ctx.Output(0));
  const IndexMap map =
      MapOfIds(ctx, "segment_ids", *ctx.Input(1), NegativeIndex::kSkipped, LargeIndex::kRefused);
  const ScatterJob job = {.width = CountOf(dims, 1, dims.size()), .items = ctx.Input(0)->GetData()};
  return Scatter(ctx, map, job, *ctx.Output(0));
}

REGISTER_CPU_KERNEL("ScatterElements", KernelOf<ComputeScatterElements>);
REGISTER_CPU_KERNEL("ScatterNd", KernelOf<ComputeScatterNd>);
REGISTER_CPU_KERNEL("OneHot", KernelOf<ComputeOneHot>);
REGISTER_CPU_KERNEL("Bincount", KernelOf<ComputeBincount>);
REGISTER_CPU_KERNEL("UnsortedSegmentSum", KernelOf<ComputeUnsortedSegmentSum>);

}  // namespace
}  // namespace aicpu
