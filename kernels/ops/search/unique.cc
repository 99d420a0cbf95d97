#include <hwy/base.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/id_table.h"
#include "kernels/loops/kernel_of.h"

namespace aicpu {
namespace {

// The table grows between batches, so its size follows the result's, not the input's.
constexpr int64_t kBatchSize = 2048;
constexpr int64_t kPrefetchDistance = 16;

// Elements are compared as bits, so all dtypes of one size share their code. The defaults describe
// an integer, which has one zero and no NaN.
template <typename Bits>
struct Encoding {
  Bits magnitude_mask = std::numeric_limits<Bits>::max();
  Bits infinity = std::numeric_limits<Bits>::max();

  bool IsNaN(Bits bits) const { return (bits & magnitude_mask) > infinity; }
  Bits KeyOf(Bits bits) const { return (bits & magnitude_mask) == 0 ? 0 : bits; }
};

template <typename T>
constexpr Encoding<hwy::UnsignedFromSize<sizeof(T)>> kEncoding;
template <>
constexpr Encoding<uint16_t> kEncoding<Float16> = {0x7FFF, 0x7C00};
template <>
constexpr Encoding<uint16_t> kEncoding<BFloat16> = {0x7FFF, 0x7F80};
template <>
constexpr Encoding<uint32_t> kEncoding<float> = {0x7FFF'FFFF, 0x7F80'0000};
template <>
constexpr Encoding<uint64_t> kEncoding<double> = {0x7FFF'FFFF'FFFF'FFFF, 0x7FF0'0000'0000'0000};

template <typename Index>
uint32_t CountOccurrences(const CpuKernelContext& ctx, int64_t distinct) {
  const int64_t total = ctx.Input(0)->NumElements();
  const Index* idx = DataOf<Index>(ctx.Output(1));
  Index* count = DataOf<Index>(ctx.Output(2));
  std::fill_n(count, distinct, 0);
  for (int64_t begin = 0; begin < total; begin += kBlockCost) {
    if (CpuKernelUtils::IsCancelled(ctx)) return KERNEL_STATUS_INNER_ERROR;
    const int64_t end = std::min(begin + kBlockCost, total);
    for (int64_t i = begin; i < end; ++i) ++count[idx[i]];
  }
  ctx.Output(2)->GetTensorShape()->SetDimSizes({distinct});
  return KERNEL_STATUS_OK;
}

template <typename Index, typename Bits>
uint32_t FindUnique(const CpuKernelContext& ctx, Encoding<Bits> encoding) {
  const int64_t total = ctx.Input(0)->NumElements();
  const Bits* x = DataOf<Bits>(ctx.Input(0));
  Bits* y = DataOf<Bits>(ctx.Output(0));
  Index* idx = DataOf<Index>(ctx.Output(1));

  IdTable<Bits, Index> table(ctx);
  Index distinct = 0;
  for (int64_t begin = 0; begin < total; begin += kBatchSize) {
    const int64_t end = std::min(begin + kBatchSize, total);
    if (CpuKernelUtils::IsCancelled(ctx) || !table.Reserve(end - begin))
      return KERNEL_STATUS_INNER_ERROR;
    for (int64_t i = begin; i < end; ++i) {
      if (i + kPrefetchDistance < total) table.Prefetch(x[i + kPrefetchDistance]);
      const Bits bits = x[i];
      const Index id =
          encoding.IsNaN(bits) ? distinct : table.FindOrAdd(encoding.KeyOf(bits), distinct);
      if (id == distinct) y[distinct++] = bits;
      idx[i] = id;
    }
  }
  ctx.Output(0)->GetTensorShape()->SetDimSizes({distinct});
  if (ctx.GetOutputsSize() == 3) return CountOccurrences<Index>(ctx, distinct);
  return KERNEL_STATUS_OK;
}

uint32_t ComputeUnique(const CpuKernelContext& ctx) {
  return Dispatch(kRealTypes, *ctx.Input(0), [&]<typename T>() {
    return Dispatch(kIndexTypes, *ctx.Output(1),
                    [&]<typename Index>() { return FindUnique<Index>(ctx, kEncoding<T>); });
  });
}

REGISTER_CPU_KERNEL("Unique", KernelOf<ComputeUnique>);
REGISTER_CPU_KERNEL("UniqueWithCounts", KernelOf<ComputeUnique>);
REGISTER_CPU_KERNEL("UniqueCust", KernelOf<ComputeUnique>);

}  // namespace
}  // namespace aicpu
