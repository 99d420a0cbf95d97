// Narrow rows are folded several at once, side by side, so one loop serves inner and outer axes.
// Types that are computed in a wider one are widened tile by tile, and need no loops of their own.
#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

#include "kernels/loops/operands.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/reduce/fold_tiling.h"
#include "kernels/loops/reduce/reducer.h"

namespace aicpu {

// An array that a pass reads or writes: a tensor, or scratch memory in the working type.
struct FoldArray {
  void* data;
  int64_t element_size;
  CopyElements convert = nullptr;  // To or from the working type.
  // If set, row i is this call's input i, and `data` is not used.
  const CpuKernelContext* stacked_inputs = nullptr;

  std::byte* At(int64_t offset) const {
    return static_cast<std::byte*>(data) + offset * element_size;
  }

  void Copy(const void* from, int64_t count, void* to) const {
    if (convert != nullptr) return convert(from, count, to);
    std::memcpy(to, from, count * element_size);
  }
};

struct FoldPass {
  const Reducer& reducer;
  FoldTiling tiling;
  FoldArray source;
  RangeWatch& watch;
};

// Where the extremes of a pass came from, as indices along the original axis.
struct ExtremeIndices {
  const int64_t* of_source;  // Null in the first pass.
  void* of_results;
  bool are_int32;
};

// Works on the tiles of one pass. For one thread.
class TileFolder {
 public:
  explicit TileFolder(const FoldPass& pass)
      : reducer_(pass.reducer), tiling_(pass.tiling), source_(pass.source) {}

  // The tile's results, which last until the next tile.
  const void* Fold(const FoldTile& tile) {
    std::byte* target = folded_[0];
    std::byte* spare = folded_[1];
    RowGroups x = {target, 1, 0, tile.width, tile.width};
    if (tiling_.has_strips) {
      for (int64_t row = 0; row < tile.rows; row += kFoldedAtOnce) {
        reducer_.loops.fold(Load(tile, row), 0, target + Bytes(x.rows++ * tile.width));
      }
      std::swap(target, spare);
    } else {
      x = Load(tile, 0);
    }
    if (IsTransposed()) {
      reducer_.transpose(x, transposed_);
      x = Transposed(tile);
    }
    if (reducer_.loops.fold_lines != nullptr && tiling_.extent.inner == 1 && !IsTransposed() &&
        Bytes(x.rows) >= kLineRowBytes) {
      reducer_.loops.fold_lines(x, target);
      unused_ = spare;
      return target;
    }
    for (; x.rows > 1; std::swap(target, spare)) {
      const int64_t abreast = CeilDiv(x.rows, kFoldedAtOnce);
      const int64_t width = abreast * x.width;
      reducer_.loops.fold({x.data, x.groups, x.rows / abreast, width, width},
                          x.rows % abreast * x.width, target);
      x = {target, x.groups, abreast, x.width, x.width};
    }
    unused_ = target;
    return x.data;
  }

  // These two follow Fold, and take its results.
  const void* Divide(const FoldTile& tile, const void* sums, int64_t divisor) {
    reducer_.divide(sums, tile.result_count(), divisor, unused_);
    return unused_;
  }

  void Locate(const FoldTile& tile, const void* extremes, const ExtremeIndices& indices) {
    if (tiling_.extent.inner == 1 && !IsTransposed()) {
      const auto* x = static_cast<const std::byte*>(Load(tile, 0).data);
      return WriteIndices(tile, indices, [&](int64_t group) {
        return reducer_.loops.find(x + Bytes(group * tile.rows), tile.rows,
                                   static_cast<const std::byte*>(extremes) + Bytes(group));
      });
    }
    for (int64_t row = LastLoad(tile); row >= 0; row -= tiling_.RowsPerLoad()) {
      reducer_.loops.mark(IsTransposed() ? Transposed(tile) : Load(tile, row), extremes, row,
                          unused_);
    }
    // Tensors are little-endian, and a mark is less than kMostMarkedRows.
    WriteIndices(tile, indices, [marks = unused_, size = Bytes(1)](int64_t result) {
      return std::to_integer<int64_t>(marks[result * size]);
    });
  }

  // The last running sums that Scan would reach from no starts, which last until the next tile.
  const void* Total(const FoldTile& tile, ScanOrder order) {
    std::byte* const carries = ClearCarries(tile);
    for (int64_t done = 0; done < tile.rows; done += tiling_.RowsPerLoad()) {
      reducer_.loops.scan(Load(tile, order.is_reversed ? LastLoad(tile) - done : done), order,
                          carries, {});
    }
    return carries;
  }

  // Returns what Total does.
  const void* Scan(const FoldTile& tile, ScanOrder order, ScanStarts starts, const FoldArray& y) {
    std::byte* const carries = ClearCarries(tile);
    const int64_t inner = tiling_.extent.inner;
    for (int64_t done = 0; done < tile.rows; done += tiling_.RowsPerLoad()) {
      const int64_t row = order.is_reversed ? LastLoad(tile) - done : done;
      const RowGroups x = Load(tile, row);
      const int64_t offset = tile.offset + row * inner;
      if (y.convert == nullptr) {
        reducer_.loops.scan(x, order, carries, {y.At(offset), inner, starts});
        continue;
      }
      reducer_.loops.scan(x, order, carries, {folded_[1], x.width, starts});
      const int64_t count = x.groups * x.rows * x.width;
      const int64_t piece = x.width == inner ? count : x.width;
      for (int64_t i = 0; i * piece < count; ++i) {
        y.Copy(folded_[1] + Bytes(i * piece), piece, y.At(offset + i * inner));
      }
    }
    return carries;
  }

 private:
  // An innermost axis below this would leave vectors mostly idle.
  static constexpr int64_t kShortAxis = 16;

  int64_t Bytes(int64_t count) const { return count * reducer_.working_size; }

  std::byte* ClearCarries(const FoldTile& tile) {
    std::byte* const carries = folded_[0];
    const int64_t size = reducer_.working_size;
    const int64_t bytes = Bytes(tile.result_count());
    std::memset(carries, 0, bytes + kVectorOverrun);
    if (reducer_.scans_from_negative_zero) {
      for (int64_t end = size; end <= bytes; end += size) carries[end - 1] = std::byte{0x80};
    }
    return carries;
  }

  // Short groups of single elements are folded as the columns of one group.
  bool IsTransposed() const { return tiling_.extent.inner == 1 && tiling_.rows < kShortAxis; }

  RowGroups Transposed(const FoldTile& tile) const {
    return {transposed_, 1, tile.rows, tile.groups, tile.groups};
  }

  int64_t LastLoad(const FoldTile& tile) const {
    return (tile.rows - 1) / tiling_.RowsPerLoad() * tiling_.RowsPerLoad();
  }

  // The tile's rows from `row`, in the working type and with room for a vector to overrun.
  RowGroups Load(const FoldTile& tile, int64_t row) {
    const int64_t inner = tiling_.extent.inner;
    const int64_t rows = std::min(tiling_.RowsPerLoad(), tile.rows - row);
    const int64_t offset = tile.offset + row * inner;
    const int64_t end = offset + (tile.groups * rows - 1) * inner + tile.width;
    const bool is_stacked = source_.stacked_inputs != nullptr;
    if (source_.convert == nullptr && !is_stacked &&
        Bytes(tiling_.extent.count() - end) >= kVectorOverrun) {
      return {source_.At(offset), tile.groups, rows, inner, tile.width};
    }
    if (std::exchange(loaded_offset_, offset) != offset) {
      const int64_t count = tile.groups * rows * tile.width;
      const int64_t piece = tile.width == inner && !is_stacked ? count : tile.width;
      for (int64_t i = 0; i * piece < count; ++i) {
        source_.Copy(SourceAt(offset + i * inner), piece, loaded_ + Bytes(i * piece));
      }
    }
    return {loaded_, tile.groups, rows, tile.width, tile.width};
  }

  const std::byte* SourceAt(int64_t offset) const {
    if (source_.stacked_inputs == nullptr) return source_.At(offset);
    const int64_t inner = tiling_.extent.inner;
    const Tensor* input = source_.stacked_inputs->Input(static_cast<uint32_t>(offset / inner));
    return DataOf<std::byte>(input) + offset % inner * source_.element_size;
  }

  template <typename RowOf>
  void WriteIndices(const FoldTile& tile, const ExtremeIndices& indices,
                    const RowOf& row_of) const {
    const auto write = [tile, row_of, of_source = indices.of_source,
                        inner = tiling_.extent.inner]<typename Index>(Index* results) {
      for (int64_t i = 0; i < tile.result_count(); ++i) {
        const int64_t row = row_of(i);
        results[tile.result_offset + i] = static_cast<Index>(
            of_source == nullptr
                ? tile.first_row + row
                : of_source[tile.offset + (i / tile.width * tile.rows + row) * inner +
                            i % tile.width]);
      }
    };
    indices.are_int32 ? write(static_cast<int32_t*>(indices.of_results))
                      : write(static_cast<int64_t*>(indices.of_results));
  }

  alignas(64) std::byte loaded_[kFoldBufferBytes + kVectorOverrun];
  alignas(64) std::byte transposed_[kFoldBufferBytes + kVectorOverrun];
  alignas(64) std::byte folded_[2][kFoldBufferBytes + kVectorOverrun];
  const Reducer& reducer_;
  const FoldTiling& tiling_;
  const FoldArray& source_;
  int64_t loaded_offset_ = -1;
  std::byte* unused_ = nullptr;  // A buffer that does not hold the last results.
};

}  // namespace aicpu
