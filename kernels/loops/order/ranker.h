// Stable sorting and selection of real numbers, by index.
#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "cpu_context.h"
#include "kernels/loops/order/order_keys.h"

namespace aicpu {

// Finds the first k elements, in sorted order, of one line after another. Of equal elements, the
// lower index comes first. Long lines are spread over the pool. Not thread-safe.
class Ranker {
 public:
  // REQUIRES: a real dtype, and 0 < k <= length <= INT32_MAX.
  Ranker(const CpuKernelContext& ctx, DataType dtype, bool is_descending, int64_t length, int64_t k,
         int64_t stride = 1);

  // Returns false if memory was refused or the call was cancelled.
  bool Rank(const std::byte* line);

  // REQUIRES: Rank has succeeded, and position < k.
  int32_t IndexAt(int64_t position) const { return IndexOf(ranked_[position]); }

 private:
  // An entry is half of a key, above an index. So entries are distinct, and any sort is stable.
  static int32_t IndexOf(uint64_t entry) { return static_cast<int32_t>(entry & INT32_MAX); }

  void Encode(int64_t first, int64_t count, int64_t chunk, uint64_t* keys) const;

  bool SelectFirst();

  bool SortAll();
  bool SortEntries(uint64_t* entries, int64_t count);
  bool SortByDigits(uint64_t* entries, int64_t count);
  bool SortByLowHalves(uint64_t* entries, int64_t count);

  const CpuKernelContext& ctx_;
  const KeyFormat format_;
  const int64_t length_;
  const int64_t k_;
  const int64_t stride_;
  const hwy::Sorter sorter_;
  const std::byte* line_ = nullptr;
  std::shared_ptr<void> memory_;
  uint64_t* ranked_ = nullptr;
};

}  // namespace aicpu
