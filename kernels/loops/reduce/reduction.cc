// A pass sees a tensor as [outer, length, inner] and cuts it into tiles, each of which it folds
// along the middle axis, eight rows to one at a time, in the cache. Where an axis is longer than a
// tile, the pass leaves a shorter one in scratch memory for the next pass.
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
#include "kernels/loops/reduce/tile_folder.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

constexpr int64_t kMostMarkedRows = 256;  // The smallest mark is a byte.

// A complex number counts as two reals along a further axis.
int64_t PartsPerElement(const Tensor& x) {
  return x.GetDataType() == DT_COMPLEX64 || x.GetDataType() == DT_COMPLEX128 ? 2 : 1;
}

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

FoldArray FoldInputOf(const CpuKernelContext& ctx, const Reducer& reducer) {
  return {ctx.Input(0)->GetData(), reducer.stored_size, reducer.widen};
}

FoldArray FoldOutputOf(const CpuKernelContext& ctx, const Reducer& reducer) {
  return {ctx.Output(0)->GetData(), reducer.stored_size, reducer.narrow};
}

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

// Takes the tiles along the middle axis in turn. `work(folder, tile, starts)` gives a tile's
// totals. At its results' place, `high` and `low` then get the starts of the next.
template <typename Work>
uint32_t FollowColumns(const CpuKernelContext& ctx, const FoldPass& pass, ScanOrder order,
                       const FoldArray& high, const FoldArray& low, const Work& work) {
  const FoldTiling& tiling = pass.tiling;
  const auto follow = [&](int64_t begin, int64_t end) {
    TileFolder folder(pass);
    for (int64_t i = begin; i < end; ++i) {
      ScanStarts starts;
      ForEachUntilCancelled(ctx, tiling.blocks, tiling.rows * tiling.width, [&](int64_t turn) {
        const int64_t block = order.is_reversed ? tiling.blocks - 1 - turn : turn;
        const FoldTile tile = tiling.TileAt(
            (i / tiling.strips * tiling.blocks + block) * tiling.strips + i % tiling.strips);
        const ScanStarts own = {high.At(tile.result_offset), low.At(tile.result_offset)};
        pass.reducer.loops.advance(starts, work(folder, tile, starts), tile.width, own);
        starts = own;
      });
    }
  };
  const uint32_t status = pass.watch.WatchBlocks(ctx, tiling.extent.outer * tiling.strips,
                                                 tiling.extent.length * tiling.width, follow);
  return CpuKernelUtils::IsCancelled(ctx) ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
}

uint32_t ScanTiles(const CpuKernelContext& ctx, const FoldPass& pass, ScanOrder order) {
  const FoldTiling& tiling = pass.tiling;
  const FoldArray y = FoldOutputOf(ctx, pass.reducer);
  if (tiling.blocks == 1) {
    return ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
      folder.Scan(tile, order, {}, y);
    });
  }
  const int64_t size = pass.reducer.working_size;
  const std::shared_ptr<void> scratch = AllocateResults(ctx, tiling, 2 * size);
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  const FoldArray high = {scratch.get(), size};
  const FoldArray low = {high.At(tiling.ResultExtent().count()), size};
  // Both ways give the same bits. The first reads x once, but has only so many tasks.
  const int64_t threads = CpuKernelUtils::GetCPUNum(ctx) - 2;  // It counts two that are kept back.
  if (2 * tiling.extent.outer * tiling.strips > threads) {
    return FollowColumns(ctx, pass, order, high, low,
                         [&](TileFolder& folder, const FoldTile& tile, ScanStarts starts) {
                           return folder.Scan(tile, order, starts, y);
                         });
  }
  uint32_t status = ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    low.Copy(folder.Total(tile, order), tile.result_count(), low.At(tile.result_offset));
  });
  if (status != KERNEL_STATUS_OK) return status;
  status = FollowColumns(ctx, pass, order, high, low,
                         [&](TileFolder& /*folder*/, const FoldTile& tile, ScanStarts /*starts*/) {
                           return low.At(tile.result_offset);
                         });
  if (status != KERNEL_STATUS_OK) return status;
  return ForEachFoldTile(ctx, pass, [&](TileFolder& folder, const FoldTile& tile) {
    const bool is_first =
        tile.first_row / tiling.rows == (order.is_reversed ? tiling.blocks - 1 : 0);
    const int64_t before = tile.result_offset + (order.is_reversed ? 1 : -1) * tiling.extent.inner;
    folder.Scan(tile, order, is_first ? ScanStarts() : ScanStarts{high.At(before), low.At(before)},
                y);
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
