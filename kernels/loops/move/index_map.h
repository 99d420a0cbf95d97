// The core of every operator that reads or writes at indices. It sees the indexed tensor as rows of
// equal width, and the other tensor as a series of items, each as wide as a row. An index map says
// which row each item belongs to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu_context.h"

namespace aicpu {

// What becomes of an index outside [0, size).
enum class NegativeIndex { kCountsFromEnd, kSkipped, kRefused };
enum class LargeIndex { kSkipped, kRefused };

class IndexMap {
 public:
  static constexpr int64_t kNoRow = -1;
  static constexpr int64_t kChunkItems = 512;

  // An axis of the indexed tensor that an index selects along. Its stride is in rows.
  struct IndexedAxis {
    int64_t size;
    int64_t stride;
  };

  // An axis that items are numbered along, with what a step adds to the row, and to the position
  // in the tensor of indices.
  struct ItemAxis {
    int64_t size;
    int64_t row_stride;
    int64_t index_stride;
  };

  // `indices` is uint8, int32 or int64, and messages call it `name`. An item has one index for each
  // of `indexed`, side by side. Both lists have their outermost axis first.
  //
  // REQUIRES: indices are skipped only if there is one for each item.
  IndexMap(const char* name, const Tensor& indices, std::vector<IndexedAxis> indexed,
           std::span<const ItemAxis> items, NegativeIndex negative = NegativeIndex::kCountsFromEnd,
           LargeIndex large = LargeIndex::kRefused);

  // An item for each run of coordinates along the last axis of `indices`; a row for each position
  // on as many axes of `dims`.
  static IndexMap OfCoordinates(const Tensor& indices, std::span<const int64_t> dims);

  // An item for each index, which replaces its own coordinate on `axis`; a row for each element of
  // a tensor of shape `dims`.
  static IndexMap OfElements(const char* name, const Tensor& indices, std::span<const int64_t> dims,
                             size_t axis);

  // Refuses the call, naming the first bad index, if there is one. Returns a kernel status.
  uint32_t Check(const CpuKernelContext& ctx) const;

  // REQUIRES: the items have elements, and so are not too many to count.
  int64_t CountItems() const;

  // The rows of the items first, first + 1...; kNoRow for one that is skipped.
  void FindRows(int64_t first, std::span<int64_t> rows) const;

  // Calls `use(first, rows)` for consecutive chunks of the items in [begin, end).
  template <typename Use>
  void ForEachChunk(int64_t begin, int64_t end, const Use& use) const {
    int64_t buffer[kChunkItems];
    for (int64_t first = begin; first < end; first += kChunkItems) {
      const std::span<int64_t> rows(buffer, std::min(kChunkItems, end - first));
      FindRows(first, rows);
      use(first, rows);
    }
  }

 private:
  template <typename Index>
  uint32_t CheckAs(const CpuKernelContext& ctx) const;
  template <typename Index>
  void FindRowsAs(int64_t first, std::span<int64_t> rows) const;
  int64_t LowestAllowed(const IndexedAxis& axis) const;
  int64_t HighestAllowed(const IndexedAxis& axis) const;
  void LogRefusal(int64_t position, int64_t index) const;

  const char* name_;
  const Tensor& indices_;
  std::vector<IndexedAxis> indexed_;
  std::vector<ItemAxis> items_;  // Merged, innermost first, and at least one.
  NegativeIndex negative_;
  LargeIndex large_;
};

// The operations below check the indices, run on the pool and return a kernel status.

// Fills `items` with their rows of `source`. REQUIRES: no index is skipped.
uint32_t Gather(const CpuKernelContext& ctx, const IndexMap& map, const Tensor& source,
                const Tensor& items);

// Sets the row of each item to `value`. REQUIRES: rows are single elements, and no two items have
// the same one.
uint32_t MarkRows(const CpuKernelContext& ctx, const IndexMap& map, const void* value,
                  const Tensor& target);

}  // namespace aicpu
