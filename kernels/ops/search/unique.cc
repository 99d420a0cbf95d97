#include <hwy/base.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/order/id_table.h"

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

  bool IsInteger() const { return infinity == magnitude_mask; }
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

// These two return the number of distinct elements, or nothing if the call failed.
template <typename Index, typename Bits>
std::optional<Index> NumberByHashing(const CpuKernelContext& ctx, Encoding<Bits> encoding) {
  const int64_t total = ctx.Input(0)->NumElements();
  const Bits* x = DataOf<Bits>(ctx.Input(0));
  Bits* y = DataOf<Bits>(ctx.Output(0));
  Index* idx = DataOf<Index>(ctx.Output(1));

  IdTable<Bits, Index> table(ctx);
  Index distinct = 0;
  for (int64_t begin = 0; begin < total; begin += kBatchSize) {
    const int64_t end = std::min(begin + kBatchSize, total);
    if (CpuKernelUtils::IsCancelled(ctx) || !table.Reserve(end - begin)) return std::nullopt;
    for (int64_t i = begin; i < end; ++i) {
      if (i + kPrefetchDistance < total) table.Prefetch(x[i + kPrefetchDistance]);
      const Bits bits = x[i];
      const Index id =
          encoding.IsNaN(bits) ? distinct : table.FindOrAdd(encoding.KeyOf(bits), distinct);
      if (id == distinct) y[distinct++] = bits;
      idx[i] = id;
    }
  }
  return distinct;
}

// Integers from `first` on, wrapping around.
template <typename Bits>
struct Interval {
  Bits first;
  uint64_t size;
};

// For integers that lie close together, as ids do. The table has a place for each.
template <typename Index, typename Bits>
std::optional<Index> NumberByLookUp(const CpuKernelContext& ctx, Interval<Bits> interval) {
  const int64_t total = ctx.Input(0)->NumElements();
  const Bits* x = DataOf<Bits>(ctx.Input(0));
  Bits* y = DataOf<Bits>(ctx.Output(0));
  Index* idx = DataOf<Index>(ctx.Output(1));

  const std::shared_ptr<void> scratch =
      opserve::AllocateScratch(ctx, interval.size * sizeof(Index));
  if (scratch == nullptr) return std::nullopt;
  auto* const ids = static_cast<Index*>(scratch.get());
  std::fill_n(ids, interval.size, -1);
  Index distinct = 0;
  for (int64_t begin = 0; begin < total; begin += kBlockCost) {
    if (CpuKernelUtils::IsCancelled(ctx)) return std::nullopt;
    const int64_t end = std::min(begin + kBlockCost, total);
    for (int64_t i = begin; i < end; ++i) {
      Index& id = ids[static_cast<Bits>(x[i] - interval.first)];
      if (id < 0) {
        y[distinct] = x[i];
        id = distinct++;
      }
      idx[i] = id;
    }
  }
  return distinct;
}

// An interval that holds all elements, if its table would be small beside the outputs.
template <typename Bits>
std::optional<Interval<Bits>> ShortIntervalOf(const CpuKernelContext& ctx) {
  using Distance = std::make_signed_t<Bits>;
  const int64_t total = ctx.Input(0)->NumElements();
  const Bits* x = DataOf<Bits>(ctx.Input(0));
  const int64_t longest = std::max(total / 4, std::min(total, kBlockCost));
  std::mutex mutex;
  int64_t least = 0;
  int64_t most = 0;
  std::atomic<bool> is_short = total > 0;
  const uint32_t status = ForEachBlock(ctx, total, 1, [&](int64_t begin, int64_t end) {
    if (!is_short) return;
    Distance low = 0;
    Distance high = 0;
    for (int64_t i = begin; i < end; ++i) {
      low = std::min(low, static_cast<Distance>(x[i] - x[0]));
      high = std::max(high, static_cast<Distance>(x[i] - x[0]));
    }
    const std::lock_guard lock(mutex);
    least = std::min<int64_t>(least, low);
    most = std::max<int64_t>(most, high);
    if (most >= least + longest) is_short = false;
  });
  if (status != KERNEL_STATUS_OK || !is_short) return std::nullopt;
  return {{static_cast<Bits>(x[0] + static_cast<Bits>(least)),
           static_cast<uint64_t>(most - least + 1)}};
}

template <typename Index, typename Bits>
uint32_t FindUnique(const CpuKernelContext& ctx, Encoding<Bits> encoding) {
  const auto interval = encoding.IsInteger() ? ShortIntervalOf<Bits>(ctx) : std::nullopt;
  const std::optional<Index> distinct =
      interval ? NumberByLookUp<Index>(ctx, *interval) : NumberByHashing<Index>(ctx, encoding);
  if (!distinct) return KERNEL_STATUS_INNER_ERROR;
  ctx.Output(0)->GetTensorShape()->SetDimSizes({*distinct});
  if (ctx.GetOutputsSize() == 3) return CountOccurrences<Index>(ctx, *distinct);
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
