#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/order/ranker.h"

namespace aicpu {
namespace {

// Values come from the input, since keys do not keep the sign of a zero or the bits of a NaN.
template <typename Bits>
void WriteRanked(const Ranker& ranker, int64_t begin, int64_t end, int64_t stride,
                 const std::byte* line, std::byte* values, int32_t* indices) {
  for (int64_t i = begin; i < end; ++i) {
    const int32_t index = ranker.IndexAt(i);
    indices[i * stride] = index;
    reinterpret_cast<Bits*>(values)[i * stride] =
        reinterpret_cast<const Bits*>(line)[index * stride];
  }
}

// Fills the outputs with as many elements of each sorted line as they have room for.
uint32_t RankAlongAxis(const CpuKernelContext& ctx, int64_t stated_axis, bool is_descending) {
  const Tensor* x = ctx.Input(0);
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::vector<int64_t> dims = DimsOf(x);
  const size_t axis = AxisIndex(stated_axis, dims.size());
  const int64_t length = dims[axis];
  const int64_t k = ctx.Output(0)->GetTensorShape()->GetDimSize(static_cast<int32_t>(axis));
  const int64_t stride = CountOf(dims, axis + 1, dims.size());

  constexpr std::array kWriters = {WriteRanked<uint8_t>, WriteRanked<uint16_t>,
                                   WriteRanked<uint32_t>, WriteRanked<uint64_t>};
  const uint64_t size = x->GetDataSize() / x->NumElements();
  const auto write_ranked = kWriters[std::countr_zero(size)];
  const std::byte* elements = DataOf<std::byte>(x);
  auto* values = DataOf<std::byte>(ctx.Output(0));
  auto* indices = DataOf<int32_t>(ctx.Output(1));

  std::atomic<bool> has_failed = false;
  const auto rank_lines = [&](int64_t begin, int64_t end) {
    Ranker ranker(ctx, x->GetDataType(), is_descending, length, k, stride);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t inner = i % stride;
      const std::byte* line = elements + ((i - inner) * length + inner) * size;
      const int64_t to = (i - inner) * k + inner;
      const auto write = [&](int64_t first, int64_t last) {
        write_ranked(ranker, first, last, stride, line, values + to * size, indices + to);
      };
      bool is_done = ranker.Rank(line);
      if (is_done && k <= kBlockCost) {
        write(0, k);
      } else if (is_done) {
        is_done = ForEachBlock(ctx, k, 4, write) == KERNEL_STATUS_OK;
      }
      if (!is_done) has_failed = true;
      if (has_failed) return;
    }
  };
  const uint32_t status =
      ForEachBlock(ctx, x->NumElements() / length, 2 * length + 32 * k, rank_lines);
  return has_failed ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
}

uint32_t ComputeSort(const CpuKernelContext& ctx) {
  return RankAlongAxis(ctx, ctx.GetAttr("axis")->GetInt(), ctx.GetAttr("descending")->GetBool());
}

uint32_t ComputeTopKV2(const CpuKernelContext& ctx) {
  return RankAlongAxis(ctx, ctx.GetAttr("dim")->GetInt(), ctx.GetAttr("largest")->GetBool());
}

REGISTER_CPU_KERNEL("Sort", KernelOf<ComputeSort>);
REGISTER_CPU_KERNEL("TopKV2", KernelOf<ComputeTopKV2>);

}  // namespace
}  // namespace aicpu
