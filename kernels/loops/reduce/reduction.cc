// A pass sees a tensor as [outer, length, inner] and cuts it into tiles, each of which it folds
// along the middle axis, eight rows to one at a time, in the cache. Where an axis is longer than a
// tile, the pass leaves a shorter one in scratch memory for the next pass.
//
// Narrow rows are folded several at once, side by side, so one loop serves inner and outer axes.
// Types that are computed in a wider one are widened tile by tile, and need no loops of their own.
#include "kernels/loops/reduce/reduction.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/reduce/mend_sums.h"
#include "kernels/loops/reduce/reducer.h"
#include "kernels/loops/reduce/reduction_loops.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

constexpr int64_t kStripRows = kFoldedAtOnce * kFoldedAtOnce;
constexpr int64_t kFoldBufferBytes = 32768;
constexpr int64_t kMostMarkedRows = 256;  // The smallest mark is a byte.
constexpr int64_t kShortAxis = 16;  // An innermost axis below this would leave vectors mostly idle.

// A complex number counts as two reals along a further axis.
int64_t PartsPerElement(const Tensor& x) {
  return x.GetDataType() == DT_COMPLEX64 || x.GetDataType() == DT_COMPLEX128 ? 2 : 1;
}

struct FoldExtent {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  int64_t count() const { return outer * length * inner; }
};

struct MergedAxis {
  int64_t size;
  bool is_reduced;
};

// Without axes of size 1, and with neighbours of the same kind joined.
std::vector<MergedAxis> MergeAxesOf(const Tensor& x, const std::vector<int64_t>& reduced) {
  std::vector<int64_t> dims = DimsOf(&x);
  const int64_t rank = std::ssize(dims);
  uint64_t reduced_bits = 0;
  for (const int64_t axis : reduced) reduced_bits |= uint64_t{1} << (axis < 0 ? axis + rank : axis);
  std::vector<MergedAxis> axes;
  for (int64_t axis = 0; axis <= rank; ++axis) {
    const MergedAxis next = {axis < rank ? dims[axis] : PartsPerElement(x),
                             (reduced_bits >> axis & 1) != 0};
    if (next.size == 1) continue;
    if (!axes.empty() && axes.back().is_reduced == next.is_reduced) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

// Null if nothing is left to reduce. Taking this axis first leaves the least in scratch memory.
MergedAxis* LongestReduced(std::vector<MergedAxis>& axes) {
  MergedAxis* longest = nullptr;
  for (MergedAxis& axis : axes) {
    if (axis.is_reduced && axis.size > (longest == nullptr ? 1 : longest->size)) longest = &axis;
  }
  return longest;
}

FoldExtent ExtentAround(const std::vector<MergedAxis>& axes, const MergedAxis* middle) {
  FoldExtent extent;
  for (const MergedAxis& axis : axes) {
    if (&axis == middle) {
      extent = {extent.inner, axis.size, 1};
    } else {
      extent.inner *= axis.size;
    }
  }
  return extent;
}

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

FoldArray FoldInputOf(const CpuKernelContext& ctx, const Reducer& reducer) {
  return {ctx.Input(0)->GetData(), reducer.stored_size, reducer.widen};
}

FoldArray FoldOutputOf(const CpuKernelContext& ctx, const Reducer& reducer) {
  return {ctx.Output(0)->GetData(), reducer.stored_size, reducer.narrow};
}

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
    WriteIndices(tile, indices,
                 [&](int64_t result) { return std::to_integer<int64_t>(unused_[Bytes(result)]); });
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

  void Scan(const FoldTile& tile, ScanOrder order, ScanStarts starts, const FoldArray& y) {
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
  }

 private:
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
    const int64_t inner = tiling_.extent.inner;
    for (int64_t group = 0, result = 0; group < tile.groups; ++group) {
      for (int64_t column = 0; column < tile.width; ++column, ++result) {
        const int64_t row = row_of(result);
        const int64_t index =
            indices.of_source == nullptr
                ? tile.first_row + row
                : indices.of_source[tile.offset + (group * tile.rows + row) * inner + column];
        const int64_t at = tile.result_offset + result;
        if (indices.are_int32) {
          static_cast<int32_t*>(indices.of_results)[at] = static_cast<int32_t>(index);
        } else {
          static_cast<int64_t*>(indices.of_results)[at] = index;
        }
      }
    }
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

template <typename Work>
uint32_t ForEachFoldTile(const CpuKernelContext& ctx, const FoldPass& pass, const Work& work) {
  const FoldTiling& tiling = pass.tiling;
  return pass.watch.WatchBlocks(ctx, tiling.TileCount(), tiling.groups * tiling.rows * tiling.width,
                                [&](int64_t begin, int64_t end) {
                                  TileFolder folder(pass);
                                  for (int64_t i = begin; i < end; ++i)
                                    work(folder, tiling.TileAt(i));
                                });
}

uint32_t FoldInto(const CpuKernelContext& ctx, const FoldPass& pass, const FoldArray& target,
                  int64_t divisor = 1) {
  return ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    const void* results = folder.Fold(tile);
    if (divisor != 1) results = folder.Divide(tile, results, divisor);
    target.Copy(results, tile.result_count(), target.At(tile.result_offset));
  });
}

// Room for the results of a pass; null if that is refused.
std::shared_ptr<void> AllocateResults(const CpuKernelContext& ctx, const FoldTiling& tiling,
                                      int64_t element_size) {
  return opserve::AllocateScratch(ctx, tiling.ResultExtent().count() * element_size);
}

uint32_t FoldAxes(const CpuKernelContext& ctx, const Reducer& reducer, const FoldArray& source,
                  std::vector<MergedAxis> axes, int64_t divisor, RangeWatch& watch) {
  MergedAxis* const axis = LongestReduced(axes);
  const FoldPass pass = {reducer, {ExtentAround(axes, axis), reducer.working_size}, source, watch};
  if (axis != nullptr) axis->size = pass.tiling.blocks;
  if (LongestReduced(axes) == nullptr) {
    return FoldInto(ctx, pass, FoldOutputOf(ctx, reducer), divisor);
  }
  const std::shared_ptr<void> scratch = AllocateResults(ctx, pass.tiling, reducer.working_size);
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  const FoldArray partial = {scratch.get(), reducer.working_size};
  if (const uint32_t status = FoldInto(ctx, pass, partial)) return status;
  return FoldAxes(ctx, reducer, partial, std::move(axes), divisor, watch);
}

// Folds the first input, or the stack of all inputs, into the output.
uint32_t FoldInputs(const CpuKernelContext& ctx, Reduction reduction, bool is_stacked,
                    const std::vector<MergedAxis>& axes, int64_t divisor) {
  RangeWatch watch;
  Reducer reducer;
  const auto fold = [&] {
    FoldArray source = FoldInputOf(ctx, reducer);
    if (is_stacked) source.stacked_inputs = &ctx;
    return FoldAxes(ctx, reducer, source, axes, divisor, watch);
  };
  if (const uint32_t status = ChooseReducer(*ctx.Input(0), reduction, reducer)) return status;
  if (const uint32_t status = fold()) return status;
  const bool is_sum = reduction == Reduction::kSum || reduction == Reduction::kMean;
  if (!is_sum || !watch.has_tripped() || !HasNonFinite(*ctx.Output(0))) return KERNEL_STATUS_OK;
  if (const uint32_t status = ChooseMendingReducer(*ctx.Input(0), reducer)) return status;
  return fold();
}

uint32_t FillWithResultOfNothing(const CpuKernelContext& ctx, Reduction reduction) {
  Reducer reducer;
  if (const uint32_t status = ChooseReducer(*ctx.Input(0), reduction, reducer)) return status;
  const FoldArray y = FoldOutputOf(ctx, reducer);
  const int64_t count = ctx.Output(0)->NumElements() * PartsPerElement(*ctx.Output(0));
  return ForEachBlock(ctx, count, 1, [&](int64_t begin, int64_t end) {
    y.Copy(reducer.of_nothing, 1, y.At(begin));
    for (int64_t done = 1; done < end - begin; done *= 2) {
      std::memcpy(y.At(begin + done), y.At(begin),
                  std::min(done, end - begin - done) * y.element_size);
    }
  });
}

uint32_t LocateAlong(const CpuKernelContext& ctx, const Reducer& reducer, const FoldArray& source,
                     const int64_t* source_indices, FoldExtent extent) {
  const int64_t most_rows = extent.inner == 1 ? INT64_MAX : kMostMarkedRows;
  RangeWatch unheeded(0);
  const FoldPass pass = {reducer, {extent, reducer.working_size, most_rows}, source, unheeded};
  const bool is_last = pass.tiling.blocks == 1;
  std::shared_ptr<void> extreme_scratch;
  std::shared_ptr<void> index_scratch;
  ExtremeIndices indices = {source_indices, ctx.Output(0)->GetData(),
                            ctx.Output(0)->GetDataType() == DT_INT32};
  if (!is_last) {
    extreme_scratch = AllocateResults(ctx, pass.tiling, reducer.working_size);
    index_scratch = AllocateResults(ctx, pass.tiling, sizeof(int64_t));
    if (extreme_scratch == nullptr || index_scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
    indices = {source_indices, index_scratch.get(), false};
  }
  const FoldArray partial = {extreme_scratch.get(), reducer.working_size};
  const uint32_t status = ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    const void* extremes = folder.Fold(tile);
    folder.Locate(tile, extremes, indices);
    if (!is_last) partial.Copy(extremes, tile.result_count(), partial.At(tile.result_offset));
  });
  if (is_last || status != KERNEL_STATUS_OK) return status;
  return LocateAlong(ctx, reducer, partial, static_cast<const int64_t*>(index_scratch.get()),
                     pass.tiling.ResultExtent());
}

// Gives each tile the sum of those before it. Both arrays are shaped as the results of the pass.
uint32_t FindScanStarts(const CpuKernelContext& ctx, const FoldPass& pass, ScanOrder order,
                        const FoldArray& high, const FoldArray& low) {
  const uint32_t status = ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    low.Copy(folder.Total(tile, order), tile.result_count(), low.At(tile.result_offset));
  });
  if (status != KERNEL_STATUS_OK) return status;
  const FoldTiling& tiling = pass.tiling;
  const int64_t inner = tiling.extent.inner;
  const auto chain = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % tiling.strips * tiling.width;
      const int64_t block = order.is_reversed ? tiling.blocks - 1 : 0;
      const int64_t first = (i / tiling.strips * tiling.blocks + block) * inner + column;
      pass.reducer.loops.chain({high.At(first), low.At(first)}, tiling.blocks,
                               order.is_reversed ? -inner : inner,
                               std::min(tiling.width, inner - column));
    }
  };
  return pass.watch.WatchBlocks(ctx, tiling.extent.outer * tiling.strips,
                                tiling.blocks * tiling.width, chain);
}

uint32_t ScanTiles(const CpuKernelContext& ctx, const FoldPass& pass, ScanOrder order) {
  const FoldArray y = FoldOutputOf(ctx, pass.reducer);
  if (pass.tiling.blocks == 1) {
    return ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
      folder.Scan(tile, order, {}, y);
    });
  }
  const int64_t size = pass.reducer.working_size;
  const std::shared_ptr<void> scratch = AllocateResults(ctx, pass.tiling, 2 * size);
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  const FoldArray high = {scratch.get(), size};
  const FoldArray low = {high.At(pass.tiling.ResultExtent().count()), size};
  if (const uint32_t status = FindScanStarts(ctx, pass, order, high, low)) return status;
  return ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    folder.Scan(tile, order, {high.At(tile.result_offset), low.At(tile.result_offset)}, y);
  });
}

FoldExtent ExtentAlong(const Tensor& x, int64_t axis) {
  std::vector<MergedAxis> axes = MergeAxesOf(x, {axis});
  return ExtentAround(axes, LongestReduced(axes));
}

}  // namespace

uint32_t ReduceAxes(const CpuKernelContext& ctx, Reduction reduction,
                    const std::vector<int64_t>& axes) {
  const Tensor& x = *ctx.Input(0);
  if (x.NumElements() == 0) return FillWithResultOfNothing(ctx, reduction);
  const int64_t terms = x.NumElements() / ctx.Output(0)->NumElements();
  return FoldInputs(ctx, reduction, /*is_stacked=*/false, MergeAxesOf(x, axes),
                    reduction == Reduction::kMean ? terms : 1);
}

uint32_t LocateExtremes(const CpuKernelContext& ctx, Reduction reduction, int64_t axis) {
  const Tensor& x = *ctx.Input(0);
  if (x.NumElements() == 0) return KERNEL_STATUS_OK;
  Reducer reducer;
  if (const uint32_t status = ChooseReducer(x, reduction, reducer)) return status;
  return LocateAlong(ctx, reducer, FoldInputOf(ctx, reducer), nullptr, ExtentAlong(x, axis));
}

uint32_t SumCumulatively(const CpuKernelContext& ctx, int64_t axis, ScanOrder order) {
  const Tensor& x = *ctx.Input(0);
  if (x.NumElements() == 0) return KERNEL_STATUS_OK;
  Reducer reducer;
  if (const uint32_t status = ChooseReducer(x, Reduction::kSum, reducer)) return status;
  if (order.is_exclusive) reducer.scans_from_negative_zero = false;  // A sum of nothing is +0.
  RangeWatch watch;
  const FoldExtent extent = ExtentAlong(x, axis);
  const FoldPass pass = {reducer, {extent, reducer.working_size}, FoldInputOf(ctx, reducer), watch};
  if (const uint32_t status = ScanTiles(ctx, pass, order)) return status;
  if (!watch.has_tripped() || !HasNonFinite(*ctx.Output(0))) return KERNEL_STATUS_OK;
  return MendRunningSums(ctx, extent.outer, extent.length, extent.inner, order);
}

uint32_t SumInputs(const CpuKernelContext& ctx) {
  const Tensor& x = *ctx.Input(0);
  if (x.NumElements() == 0) return KERNEL_STATUS_OK;
  return FoldInputs(ctx, Reduction::kSum, /*is_stacked=*/true,
                    {{ctx.GetInputsSize(), true}, {x.NumElements() * PartsPerElement(x), false}},
                    1);
}

}  // namespace aicpu
