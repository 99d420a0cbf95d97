// Each element of the target has a state, such as a sum in a wider type, that its items are folded
// into in order. Threads never share a state: with many items for few rows, each group of items
// has its own copy of the target, and the copies are merged in order; otherwise the items are
// sorted by the tile of the target that they fall in, and each tile is done by one thread.
// If a state leaves the range of float64, all is done again with states that cannot.
#include "kernels/loops/move/scatter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/move/scatter_folders.h"
#include "kernels/loops/range_watch.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

using scatter::Folder;
using scatter::kLargestStateSize;
using scatter::kTileElements;
using scatter::PlacedItem;

constexpr int64_t kMostItemGroups = 64;

// One call of Scatter. All counts are in the folder's values.
class ScatterRun {
 public:
  ScatterRun(const CpuKernelContext& ctx, const IndexMap& map, const ScatterJob& job,
             const Folder& folder, const Tensor& target, RangeWatch& watch)
      : ctx_(ctx),
        watch_(watch),
        map_(map),
        job_(job),
        folder_(folder),
        target_(DataOf<std::byte>(&target)),
        size_(target.NumElements() * folder.values_per_element),
        width_(job.width * folder.values_per_element),
        item_stride_(job.repeats_item ? 0 : width_),
        item_count_(map.CountItems()) {}

  uint32_t Run() const {
    // A group must have enough work to pay for its copy of the target.
    const int64_t groups = item_count_ * (width_ + 2) / std::max(8 * size_, kBlockCost);
    const int64_t most_groups = job_.combine == Combine::kAdd ? kMostItemGroups : 1;
    const int64_t used = std::clamp<int64_t>(groups, 1, most_groups);
    // Tiles read their items out of order, which is slow if those are short.
    const int64_t enough = width_ * folder_.value_size < 64 ? 2 : 8;
    return size_ <= kTileElements || used >= enough ? FoldByGroup(used) : FoldByTile();
  }

 private:
  void LoadInitial(int64_t offset, int64_t count, std::byte* states) const {
    if (job_.initial == nullptr) {
      std::memset(states, 0, count * folder_.state_size);
    } else {
      folder_.load(ValueAt(job_.initial, offset), count, states);
    }
  }

  const std::byte* ValueAt(const void* values, int64_t offset) const {
    return static_cast<const std::byte*>(values) + offset * folder_.value_size;
  }

  // Calls `work(group, begin, end)` for each of `groups` equal shares of the items.
  template <typename Work>
  uint32_t ForEachGroup(int64_t groups, const Work& work) const {
    const int64_t share = CeilDiv(item_count_, groups);
    return watch_.WatchBlocks(ctx_, groups, kBlockCost, [&](int64_t first, int64_t last) {
      for (int64_t group = first; group < last; ++group) {
        work(group, group * share, std::min((group + 1) * share, item_count_));
      }
    });
  }

  uint32_t FoldByGroup(int64_t groups) const {
    const int64_t copy_bytes = CeilDiv(size_ * folder_.state_size, 64) * 64;
    const std::shared_ptr<void> scratch = opserve::AllocateScratch(ctx_, groups * copy_bytes);
    if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
    auto* copies = static_cast<std::byte*>(scratch.get());
    const uint32_t status = ForEachGroup(groups, [&](int64_t group, int64_t begin, int64_t end) {
      std::byte* states = copies + group * copy_bytes;
      if (group == 0) {
        LoadInitial(0, size_, states);
      } else {
        folder_.start_sums(size_, states);
      }
      map_.ForEachChunk(begin, end, [&](int64_t first, std::span<const int64_t> rows) {
        folder_.fold_rows({job_.items, item_stride_, width_, states}, first, rows);
      });
    });
    if (status != KERNEL_STATUS_OK) return status;
    return watch_.WatchBlocks(ctx_, size_, groups, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin; at < end; at += kTileElements) {
        const int64_t count = std::min(kTileElements, end - at);
        std::byte* states = copies + at * folder_.state_size;
        for (int64_t group = 1; group < groups; ++group) {
          folder_.merge(states + group * copy_bytes, count, states);
        }
        folder_.store(states, count, target_ + at * folder_.value_size);
      }
    });
  }

  // A stable counting sort by band, which is 2^band_bits rows. `ends` has room for `groups` numbers
  // for each band; its last `bands` come out as where each band ends in `placed`.
  uint32_t SortItems(int band_bits, int64_t bands, int64_t groups, int64_t* ends,
                     PlacedItem* placed) const {
    const uint32_t status = ForEachGroup(groups, [&](int64_t group, int64_t begin, int64_t end) {
      int64_t* counts = ends + group * bands;
      std::fill_n(counts, bands, 0);
      map_.ForEachChunk(begin, end, [=](int64_t /*first*/, std::span<const int64_t> rows) {
        for (const int64_t row : rows) {
          if (row != IndexMap::kNoRow) ++counts[row >> band_bits];
        }
      });
    });
    if (status != KERNEL_STATUS_OK) return status;
    int64_t total = 0;
    for (int64_t band = 0; band < bands; ++band) {
      for (int64_t group = 0; group < groups; ++group) {
        const int64_t count = std::exchange(ends[group * bands + band], total);
        total += count;
      }
    }
    const int64_t row_mask = (int64_t{1} << band_bits) - 1;
    return ForEachGroup(groups, [&](int64_t group, int64_t begin, int64_t end) {
      int64_t* next = ends + group * bands;
      map_.ForEachChunk(begin, end, [=](int64_t item, std::span<const int64_t> rows) {
        for (const int64_t row : rows) {
          if (row != IndexMap::kNoRow) {
            placed[next[row >> band_bits]++] = PlacedItem::Of(item, row & row_mask);
          }
          ++item;
        }
      });
    });
  }

  // A tile is a band of whole rows or, if one row is wider than a tile, some of its columns.
  uint32_t FoldByTile() const {
    const int64_t rows = size_ / width_;
    const int64_t band_rows = static_cast<int64_t>(
        std::bit_floor<uint64_t>(std::max<int64_t>(kTileElements / width_, 1)));
    const int64_t bands = CeilDiv(rows, band_rows);
    const int64_t groups =
        std::clamp<int64_t>(item_count_ / std::max(4 * bands, kBlockCost / 4), 1, kMostItemGroups);
    const std::shared_ptr<void> scratch =
        opserve::AllocateScratch(ctx_, (groups * bands + item_count_) * sizeof(int64_t));
    if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
    auto* counts = static_cast<int64_t*>(scratch.get());
    auto* placed = reinterpret_cast<PlacedItem*>(counts + groups * bands);
    const int band_bits = std::countr_zero<uint64_t>(band_rows);
    if (const uint32_t status = SortItems(band_bits, bands, groups, counts, placed)) return status;

    const int64_t* ends = counts + (groups - 1) * bands;
    const int64_t tiles_per_band = CeilDiv(width_, kTileElements);
    const int64_t tiles = bands * tiles_per_band;
    const int64_t tile_cost = (size_ + item_count_ * (width_ + 2)) / tiles;
    return watch_.WatchBlocks(ctx_, tiles, tile_cost, [&](int64_t first, int64_t last) {
      for (int64_t tile = first; tile < last; ++tile) {
        const int64_t band = tile / tiles_per_band;
        const int64_t row = band * band_rows;
        FoldTile(row, std::min(band_rows, rows - row), tile % tiles_per_band * kTileElements,
                 {placed + (band == 0 ? 0 : ends[band - 1]), placed + ends[band]});
      }
    });
  }

  void FoldTile(int64_t row, int64_t rows, int64_t column,
                std::span<const PlacedItem> placed) const {
    const int64_t width = std::min(kTileElements, width_ - column);
    const int64_t offset = row * width_ + column;
    const int64_t count = rows * width;
    std::byte* to = target_ + offset * folder_.value_size;
    if (!placed.empty()) {
      alignas(64) std::byte states[kTileElements * kLargestStateSize];
      LoadInitial(offset, count, states);
      folder_.fold_placed({ValueAt(job_.items, column), item_stride_, width, states}, placed);
      folder_.store(states, count, to);
    } else if (job_.initial != nullptr) {
      std::memcpy(to, ValueAt(job_.initial, offset), count * folder_.value_size);
    } else {
      std::memset(to, 0, count * folder_.value_size);
    }
  }

  const CpuKernelContext& ctx_;
  RangeWatch& watch_;
  const IndexMap& map_;
  const ScatterJob job_;
  const Folder folder_;
  std::byte* const target_;
  const int64_t size_;
  const int64_t width_;
  const int64_t item_stride_;
  const int64_t item_count_;
};

}  // namespace

uint32_t Scatter(const CpuKernelContext& ctx, const IndexMap& map, const ScatterJob& job,
                 const Tensor& target) {
  if (const uint32_t status = map.Check(ctx)) return status;
  if (target.NumElements() == 0) return KERNEL_STATUS_OK;
  RangeWatch watch(job.combine == Combine::kMultiply ? FE_OVERFLOW | FE_UNDERFLOW : FE_OVERFLOW);
  scatter::Folders folders;
  if (const uint32_t status = ChooseFolders(job.combine, target, folders)) return status;
  const uint32_t status = ScatterRun(ctx, map, job, folders.usual, target, watch).Run();
  if (status != KERNEL_STATUS_OK || !watch.has_tripped() || !folders.roomy) return status;
  return ScatterRun(ctx, map, job, *folders.roomy, target, watch).Run();
}

}  // namespace aicpu
