// How a pass of a reduction cuts its array into tiles.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/loops/blocks.h"
#include "kernels/loops/reduce/reduction_loops.h"

namespace aicpu {

inline constexpr int64_t kStripRows = kFoldedAtOnce * kFoldedAtOnce;
inline constexpr int64_t kFoldBufferBytes = 32768;

struct FoldExtent {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  int64_t count() const { return outer * length * inner; }
};

struct FoldTile {
  int64_t groups;  // Along the outer axis; more than one only if they are whole.
  int64_t rows;
  int64_t width;
  int64_t first_row;
  int64_t offset;         // Of its first element.
  int64_t result_offset;  // In [outer, blocks, inner].

  int64_t result_count() const { return groups * width; }
};

// A tile is either contiguous and fits in a buffer, or a strip: parts of wide rows, of which
// kFoldedAtOnce fit in a buffer.
struct FoldTiling {
  FoldTiling(FoldExtent whole, int64_t element_size, int64_t most_rows = INT64_MAX)
      : extent(whole) {
    const int64_t capacity = kFoldBufferBytes / element_size;
    has_strips = extent.inner * std::min(extent.length, kStripRows) > capacity;
    width = has_strips ? std::min(extent.inner, capacity / kFoldedAtOnce) : extent.inner;
    rows = std::min({extent.length, has_strips ? kStripRows : capacity / width, most_rows});
    blocks = CeilDiv(extent.length, rows);
    strips = CeilDiv(extent.inner, width);
    groups = has_strips || blocks > 1 ? 1 : capacity / (rows * width);
  }

  int64_t TileCount() const { return CeilDiv(extent.outer, groups) * blocks * strips; }
  FoldExtent ResultExtent() const { return {extent.outer, blocks, extent.inner}; }
  int64_t RowsPerLoad() const { return has_strips ? kFoldedAtOnce : rows; }

  FoldTile TileAt(int64_t index) const {
    const int64_t column = index % strips * width;
    const int64_t block = index / strips % blocks;
    const int64_t outer = index / strips / blocks * groups;
    return {.groups = std::min(groups, extent.outer - outer),
            .rows = std::min(rows, extent.length - block * rows),
            .width = std::min(width, extent.inner - column),
            .first_row = block * rows,
            .offset = (outer * extent.length + block * rows) * extent.inner + column,
            .result_offset = (outer * blocks + block) * extent.inner + column};
  }

  FoldExtent extent;
  bool has_strips;
  int64_t groups;  // These three are a whole tile's.
  int64_t rows;
  int64_t width;
  int64_t blocks;  // Tiles along the middle axis.
  int64_t strips;  // Tiles along the inner axis.
};

}  // namespace aicpu
