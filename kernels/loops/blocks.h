// Cutting work into blocks for the pool. The cuts follow from shapes alone, never from the number
// of threads, so results do not depend on it.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>

#include "core/exec/parallel.h"
#include "cpu_kernel_utils.h"

namespace aicpu {

inline constexpr int64_t kBlockCost = opserve::kCostWorthAThread;

// As the operator's prototype states it, in vectorized additions.
int64_t CostPerElement(const CpuKernelContext& ctx);

constexpr int64_t CeilDiv(int64_t count, int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

// A power of two, so that blocks begin on cache lines.
constexpr int64_t ItemsPerBlock(int64_t item_cost) {
  const uint64_t items = kBlockCost / std::clamp<int64_t>(item_cost, 1, kBlockCost);
  return static_cast<int64_t>(std::bit_floor(items));
}

// Calls `work(begin, end)` on ranges that cover [0, count); on this thread if there is little to
// do. Returns nonzero if the call was cancelled, and the kernel should then return that.
template <typename Work>
uint32_t ForEachBlock(const CpuKernelContext& ctx, int64_t count, int64_t item_cost,
                      const Work& work) {
  // A std::function holds a reference without allocating.
  return CpuKernelUtils::ParallelFor(ctx, count, ItemsPerBlock(item_cost), std::cref(work));
}

// Calls `work(i)` for each i in [0, count), in order and on this thread. Returns false if it
// stopped because the call was cancelled, which it asks after each block's worth of work.
template <typename Work>
bool ForEachUntilCancelled(const CpuKernelContext& ctx, int64_t count, int64_t item_cost,
                           const Work& work) {
  for (int64_t i = 0, cost = 0; i < count; ++i, cost += item_cost) {
    if (cost >= kBlockCost) {
      if (CpuKernelUtils::IsCancelled(ctx)) return false;
      cost = 0;
    }
    work(i);
  }
  return true;
}

// Lowers `first` to `position` if that is earlier, so that blocks agree on the first bad element in
// whatever order they run.
inline void KeepEarliest(std::atomic<int64_t>& first, int64_t position) {
  int64_t known = first;
  while (position < known && !first.compare_exchange_weak(known, position)) {
  }
}

}  // namespace aicpu
