// Index maps, and the operations on them that combine nothing. Scatter is in scatter.cc.
#include "kernels/loops/move/index_map.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <utility>

#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/move/mover.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

constexpr auto kIndexMapTypes = kIndexTypes | Types<uint8_t>();

}  // namespace

IndexMap::IndexMap(const char* name, const Tensor& indices, std::vector<IndexedAxis> indexed,
                   std::span<const ItemAxis> items, NegativeIndex negative, LargeIndex large)
    : name_(name),
      indices_(indices),
      indexed_(std::move(indexed)),
      negative_(negative),
      large_(large) {
  // Unsigned, since the axes around an empty one may be huge; such a map has no item to find.
  const auto times = [](int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  };
  for (size_t i = items.size(); i-- > 0;) {
    const ItemAxis& axis = items[i];
    if (axis.size == 1) continue;
    ItemAxis* inner = items_.empty() ? nullptr : &items_.back();
    if (inner != nullptr && axis.row_stride == times(inner->row_stride, inner->size) &&
        axis.index_stride == times(inner->index_stride, inner->size)) {
      inner->size = times(inner->size, axis.size);
    } else {
      items_.push_back(axis);
    }
  }
  if (items_.empty()) items_.push_back({1, 0, 0});
}

IndexMap IndexMap::OfCoordinates(const Tensor& indices, std::span<const int64_t> dims) {
  const std::vector<int64_t> index_dims = DimsOf(&indices);
  std::vector<IndexedAxis> indexed(index_dims.back());
  int64_t stride = 1;
  for (size_t axis = indexed.size(); axis-- > 0; stride *= dims[axis]) {
    indexed[axis] = {dims[axis], stride};
  }
  ItemAxis items = {1, 0, index_dims.back()};
  for (size_t axis = 0; axis + 1 < index_dims.size(); ++axis) items.size *= index_dims[axis];
  return {"indices", indices, std::move(indexed), {&items, 1}};
}

IndexMap IndexMap::OfElements(const char* name, const Tensor& indices,
                              std::span<const int64_t> dims, size_t axis) {
  const std::vector<int64_t> index_dims = DimsOf(&indices);
  std::vector<ItemAxis> items(dims.size());
  int64_t row_stride = 1;
  int64_t index_stride = 1;
  for (size_t i = dims.size(); i-- > 0;) {
    items[i] = {index_dims[i], row_stride, index_stride};
    row_stride *= dims[i];
    index_stride *= index_dims[i];
  }
  return {name, indices, {{dims[axis], std::exchange(items[axis].row_stride, 0)}}, items};
}

int64_t IndexMap::LowestAllowed(const IndexedAxis& axis) const {
  if (negative_ == NegativeIndex::kSkipped) return INT64_MIN;
  return negative_ == NegativeIndex::kCountsFromEnd ? -axis.size : 0;
}

int64_t IndexMap::HighestAllowed(const IndexedAxis& axis) const {
  return large_ == LargeIndex::kSkipped ? INT64_MAX : axis.size - 1;
}

void IndexMap::LogRefusal(int64_t position, int64_t index) const {
  const IndexedAxis& axis = indexed_[position % indexed_.size()];
  const std::string field = name_ + SubscriptOf(position, DimsOf(&indices_));
  if (large_ == LargeIndex::kSkipped) {
    KERNEL_LOG_ERROR("%s is %d; use 0 or more", field, index);
  } else if (negative_ == NegativeIndex::kSkipped) {
    KERNEL_LOG_ERROR("%s is %d; use a value below %d, or a negative one for padding", field, index,
                     axis.size);
  } else if (axis.size == 0) {
    KERNEL_LOG_ERROR("%s is %d, but the axis that it indexes is empty; give no index", field,
                     index);
  } else {
    KERNEL_LOG_ERROR("%s is %d, but the axis that it indexes has size %d; use a value in [%d, %d]",
                     field, index, axis.size,
                     negative_ == NegativeIndex::kCountsFromEnd ? -axis.size : 0, axis.size - 1);
  }
}

template <typename Index>
uint32_t IndexMap::CheckAs(const CpuKernelContext& ctx) const {
  const auto* indices = DataOf<const Index>(&indices_);
  const int64_t count = indices_.NumElements();
  const int64_t step = std::ssize(indexed_);
  std::atomic<int64_t> first_bad = count;
  const uint32_t status = ForEachBlock(ctx, count / step, step, [&](int64_t begin, int64_t end) {
    for (int64_t i = 0; i < step; ++i) {
      const auto lowest = static_cast<uint64_t>(LowestAllowed(indexed_[i]));
      const bool allows_none = LowestAllowed(indexed_[i]) > HighestAllowed(indexed_[i]);
      const uint64_t range = HighestAllowed(indexed_[i]) - lowest;
      int64_t at = begin * step + i;
      while (!allows_none && at < end * step && indices[at] - lowest <= range) at += step;
      if (at < end * step) KeepEarliest(first_bad, at);
    }
  });
  if (status != KERNEL_STATUS_OK || first_bad == count) return status;
  LogRefusal(first_bad, indices[first_bad]);
  return KERNEL_STATUS_PARAM_INVALID;
}

uint32_t IndexMap::Check(const CpuKernelContext& ctx) const {
  if (indexed_.empty()) return KERNEL_STATUS_OK;
  return Dispatch(kIndexMapTypes, indices_, [&]<typename Index>() { return CheckAs<Index>(ctx); });
}

int64_t IndexMap::CountItems() const {
  int64_t count = 1;
  for (const ItemAxis& axis : items_) count *= axis.size;
  return count;
}

template <typename Index>
void IndexMap::FindRowsAs(int64_t first, std::span<int64_t> rows) const {
  const auto* indices = DataOf<const Index>(&indices_);
  std::array<int64_t, 64> coordinates;  // Axes above size 1 multiply to less than 2^63.
  int64_t base = 0;
  int64_t position = 0;
  for (size_t i = 0; i < items_.size(); first /= items_[i++].size) {
    coordinates[i] = first % items_[i].size;
    base += coordinates[i] * items_[i].row_stride;
    position += coordinates[i] * items_[i].index_stride;
  }
  const auto advance = [&](size_t i, int64_t steps) {
    coordinates[i] += steps;
    base += steps * items_[i].row_stride;
    position += steps * items_[i].index_stride;
  };

  const ItemAxis inner = items_[0];
  while (!rows.empty()) {
    const int64_t run = std::min(std::ssize(rows), inner.size - coordinates[0]);
    // Adds the index at `offset` among those of each item to the row that `row_of` gives.
    const auto add_index = [&](int64_t offset, const auto& row_of) {
      const auto [size, stride] = indexed_[offset];
      const int64_t wrap = negative_ == NegativeIndex::kCountsFromEnd ? size : 0;
      const Index* source = indices + position + offset;
      for (int64_t i = 0; i < run; ++i) {
        int64_t index = source[i * inner.index_stride];
        index += index < 0 ? wrap : 0;
        const bool is_within = static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
        rows[i] = is_within ? row_of(i) + index * stride : kNoRow;
      }
    };
    const auto own_row = [base, inner](int64_t i) { return base + i * inner.row_stride; };
    if (indexed_.empty()) {
      for (int64_t i = 0; i < run; ++i) rows[i] = own_row(i);
    } else {
      add_index(0, own_row);
    }
    for (int64_t offset = 1; offset < std::ssize(indexed_); ++offset) {
      add_index(offset, [&](int64_t i) { return rows[i]; });
    }
    rows = rows.subspan(run);
    advance(0, run);
    for (size_t i = 0; i + 1 < items_.size() && coordinates[i] == items_[i].size; ++i) {
      advance(i, -items_[i].size);
      advance(i + 1, 1);
    }
  }
}

void IndexMap::FindRows(int64_t first, std::span<int64_t> rows) const {
  Dispatch(kIndexMapTypes, indices_, [&]<typename Index>() -> uint32_t {
    FindRowsAs<Index>(first, rows);
    return KERNEL_STATUS_OK;
  });
}

uint32_t Gather(const CpuKernelContext& ctx, const IndexMap& map, const Tensor& source,
                const Tensor& items) {
  if (const uint32_t status = map.Check(ctx)) return status;
  if (items.NumElements() == 0) return KERNEL_STATUS_OK;
  const auto* from = DataOf<const std::byte>(&source);
  auto* to = DataOf<std::byte>(&items);
  const int64_t count = map.CountItems();
  const int64_t row_bytes = items.CalcDataSizeByShape() / count;

  constexpr int64_t kPieceBytes = int64_t{1} << 16;
  if (row_bytes > kPieceBytes) {
    const int64_t pieces = CeilDiv(row_bytes, kPieceBytes);
    return ForEachBlock(ctx, count * pieces, kPieceBytes / 4, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t item = piece / pieces;
        const int64_t offset = piece % pieces * kPieceBytes;
        int64_t row = 0;
        map.FindRows(item, {&row, 1});
        std::memcpy(to + item * row_bytes + offset, from + row * row_bytes + offset,
                    std::min(kPieceBytes, row_bytes - offset));
      }
    });
  }
  return ForEachBlock(ctx, count, 4 + row_bytes / 4, [&](int64_t begin, int64_t end) {
    map.ForEachChunk(begin, end, [&](int64_t first, std::span<const int64_t> rows) {
      WithMover(row_bytes, [from, rows, start = to + first * row_bytes](auto move) {
        std::byte* target = start;
        const std::byte* const table = from;
        // Long copies keep the processor from looking ahead to the next rows by itself.
        const size_t ahead = std::max<int64_t>(kPrefetchBytes / move.size, 1);
        for (size_t i = 0; i < rows.size(); ++i, target += move.size) {
          if (move.size >= kCacheLine / 2 && i + ahead < rows.size()) {
            PrefetchBytesPast(table, rows[i + ahead] * move.size,
                              std::min(int64_t{move.size}, kPrefetchBytes));
          }
          move(table + rows[i] * move.size, target);
        }
      });
    });
  });
}

uint32_t MarkRows(const CpuKernelContext& ctx, const IndexMap& map, const void* value,
                  const Tensor& target) {
  if (const uint32_t status = map.Check(ctx)) return status;
  if (target.NumElements() == 0) return KERNEL_STATUS_OK;
  const int64_t element_size = GetSizeByDataType(target.GetDataType());
  auto* to = DataOf<std::byte>(&target);
  return ForEachBlock(ctx, map.CountItems(), 8, [&](int64_t begin, int64_t end) {
    map.ForEachChunk(begin, end, [&](int64_t /*first*/, std::span<const int64_t> rows) {
      WithMover(element_size, [&](auto move) {
        for (const int64_t row : rows) {
          if (row == IndexMap::kNoRow) continue;
          move(static_cast<const std::byte*>(value), to + row * move.size);
        }
      });
    });
  });
}

}  // namespace aicpu
