// Each element of the target has a state, such as a sum in a wider type, that its items are folded
// into in order. Threads never share a state: with many items for few rows, each group of items
// has its own copy of the target, and the copies are merged in order; otherwise the items are
// sorted by the tile of the target that they fall in, and each tile is done by one thread.
// If a state leaves the range of float64, all is done again with states that cannot.
#include "kernels/loops/move/scatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/scaled_product.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

constexpr int kTileBits = 12;
constexpr int64_t kTileElements = int64_t{1} << kTileBits;
constexpr int64_t kLargestStateSize = 32;
constexpr int64_t kMostItemGroups = 64;

// An item's number and its row, counted from the start of its tile, in one word.
struct PlacedItem {
  uint64_t bits;

  static PlacedItem Of(int64_t item, int64_t row) {
    return {static_cast<uint64_t>(item << kTileBits | row)};
  }
  int64_t item() const { return static_cast<int64_t>(bits >> kTileBits); }
  int64_t row() const { return static_cast<int64_t>(bits % kTileElements); }
};

// Some columns of the items, and the states that they go to, which have no other columns.
struct FoldArea {
  const void* items;
  int64_t item_stride;
  int64_t width;
  void* states;
};

// Scatter's view of a dtype and a way to combine.
struct Folder {
  int64_t value_size;
  int64_t state_size;
  int64_t values_per_element = 1;
  void (*load)(const void* values, int64_t count, void* states);
  void (*fold_rows)(const FoldArea& area, int64_t first_item, std::span<const int64_t> rows);
  void (*fold_placed)(const FoldArea& area, std::span<const PlacedItem> placed);
  void (*store)(const void* states, int64_t count, void* values);  // At most a tile.
  // Only sums are made in parts.
  void (*start_sums)(int64_t count, void* states) = nullptr;
  void (*merge)(const void* more, int64_t count, void* states) = nullptr;
};

// Single values: a call to Convert for each would cost more than the fold.
double AsDouble(double value) { return value; }
double AsDouble(BFloat16 value) { return std::bit_cast<float>(static_cast<uint32_t>(value) << 16); }
double AsDouble(Float16 value) {
  const auto bits = static_cast<uint32_t>(value);
  const uint32_t magnitude = (bits & 0x7FFF) << 13;
  const bool is_finite = (bits & 0x7C00) != 0x7C00;
  const uint32_t scaled = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  return std::bit_cast<float>((is_finite ? scaled : magnitude | 0x7F800000) | (bits >> 15 << 31));
}

// A rule names a Value and a State, whose zero bytes stand for 0, and says how to Start a state
// from a value, to Fold in another state, and to Finish.
template <size_t kBytes>
struct ReplaceRule {
  using Value = std::array<std::byte, kBytes>;
  using State = Value;
  static State Start(Value value) { return value; }
  static void Fold(State& state, State item) { state = item; }
  static Value Finish(State state) { return state; }
};

template <typename Unsigned, Combine kCombine>
struct WrappingRule {
  using Value = Unsigned;
  using State = Unsigned;
  static State Start(Value value) { return value; }
  static void Fold(State& state, State item) {
    const uint64_t wide = state;
    state = static_cast<State>(kCombine == Combine::kAdd ? wide + item : wide * item);
  }
  static Value Finish(State state) { return state; }
};

template <typename T, Combine kCombine>
struct InDoubleRule {
  using Value = T;
  using State = double;
  static State Start(Value value) { return AsDouble(value); }
  static void Fold(State& state, State item) {
    state = kCombine == Combine::kAdd ? state + item : state * item;
  }
  static Wide<T> Finish(State state) { return static_cast<Wide<T>>(state); }
};

// Knuth's two-sum finds the rounding error of each addition exactly.
template <typename Real>
struct CompensatedRule {
  using Value = double;
  struct State {
    Real sum;
    Real error = 0;
  };
  static State Start(Value value) { return {value, 0}; }
  static void Fold(State& state, State item) {
    const Real sum = state.sum + item.sum;
    const Real taken = sum - state.sum;
    state = {sum, state.error + (item.error + ((state.sum - (sum - taken)) + (item.sum - taken)))};
  }
  // Adding an error of 0 would lose the sign of -0, and that of an infinite sum is NaN.
  static Real Finish(State state) {
    return state.error != 0 && std::isfinite(state.error) ? state.sum + state.error : state.sum;
  }
};

// Rounds as the plain products do, for as long as those stay in range.
template <typename T>
struct ScaledProductRule {
  using Value = T;
  using Factor = std::conditional_t<ComplexNumber<T>, std::complex<double>, double>;
  using State = ScaledProduct<Factor>;
  static State Start(Value value) { return State::Of(static_cast<Factor>(ToRoomy(value))); }
  static void Fold(State& state, State item) { state.MultiplyBy(item); }
  static Wide<T> Finish(State state) { return static_cast<Wide<T>>(state.Value()); }
};

template <typename Complex>
struct ComplexProductRule {
  using Value = Complex;
  using State = std::complex<double>;
  static State Start(Value value) { return value; }
  static void Fold(State& state, State item) { state = PlainProduct(state, item); }
  static Value Finish(State state) { return static_cast<Value>(state); }
};

template <typename Rule>
struct FolderLoops {
  using Value = Rule::Value;
  using State = Rule::State;
  using Finished = decltype(Rule::Finish(State()));
  static_assert(sizeof(State) <= kLargestStateSize);

  static void Load(const void* values, int64_t count, void* states) {
    std::transform(static_cast<const Value*>(values), static_cast<const Value*>(values) + count,
                   static_cast<State*>(states), [](Value value) { return Rule::Start(value); });
  }

  static void FoldRow(const Value* __restrict item, int64_t width, State* __restrict states) {
    for (int64_t i = 0; i < width; ++i) Rule::Fold(states[i], Rule::Start(item[i]));
  }

  // `locate` gives the item and the row for each number in [0, count).
  template <typename Locate>
  static void FoldEach(FoldArea area, int64_t count, Locate locate) {
    const auto* items = static_cast<const Value*>(area.items);
    auto* states = static_cast<State*>(area.states);
    for (int64_t i = 0; i < count; ++i) {
      const auto [item, row] = locate(i);
      if (row == IndexMap::kNoRow) continue;
      if (area.width == 1) {
        Rule::Fold(states[row], Rule::Start(items[item * area.item_stride]));
      } else {
        FoldRow(items + item * area.item_stride, area.width, states + row * area.width);
      }
    }
  }

  static void FoldRows(const FoldArea& area, int64_t first_item, std::span<const int64_t> rows) {
    FoldEach(area, std::ssize(rows), [=](int64_t i) { return std::pair(first_item + i, rows[i]); });
  }

  static void FoldPlaced(const FoldArea& area, std::span<const PlacedItem> placed) {
    FoldEach(area, std::ssize(placed),
             [=](int64_t i) { return std::pair(placed[i].item(), placed[i].row()); });
  }

  // Adding -0 changes nothing, whereas +0 turns a -0 into +0.
  static void StartSums(int64_t count, void* states) {
    std::fill_n(static_cast<State*>(states), count, State{static_cast<Finished>(-0.0)});
  }

  static void Merge(const void* more, int64_t count, void* states) {
    for (int64_t i = 0; i < count; ++i) {
      Rule::Fold(static_cast<State*>(states)[i], static_cast<const State*>(more)[i]);
    }
  }

  static void Store(const void* states, int64_t count, void* values) {
    const auto finish = [&](Finished* to) {
      std::transform(static_cast<const State*>(states), static_cast<const State*>(states) + count,
                     to, [](State state) { return Rule::Finish(state); });
    };
    if constexpr (NarrowFloat<Value>) {
      float finished[kTileElements];
      finish(finished);
      Convert(finished, count, static_cast<Value*>(values));
    } else if constexpr (std::is_same_v<Finished, long double>) {
      for (int64_t i = 0; i < count; ++i) {
        Value& value = static_cast<Value*>(values)[i];
        MendElement(value, Rule::Finish(static_cast<const State*>(states)[i]));
      }
    } else {
      finish(static_cast<Value*>(values));
    }
  }
};

template <typename Rule, Combine kCombine = Combine::kReplace>
Folder FolderOf() {
  using Loops = FolderLoops<Rule>;
  Folder folder = {.value_size = sizeof(typename Rule::Value),
                   .state_size = sizeof(typename Rule::State),
                   .load = Loops::Load,
                   .fold_rows = Loops::FoldRows,
                   .fold_placed = Loops::FoldPlaced,
                   .store = Loops::Store};
  if constexpr (kCombine == Combine::kAdd) {
    folder.start_sums = Loops::StartSums;
    folder.merge = Loops::Merge;
  }
  return folder;
}

template <typename T, Combine kCombine>
Folder ArithmeticFolder() {
  if constexpr (std::is_integral_v<T>) {
    return FolderOf<WrappingRule<std::make_unsigned_t<T>, kCombine>, kCombine>();
  } else if constexpr (std::is_same_v<T, double> && kCombine == Combine::kAdd) {
    return FolderOf<CompensatedRule<double>, kCombine>();
  } else if constexpr (std::is_floating_point_v<Wide<T>>) {
    return FolderOf<InDoubleRule<T, kCombine>, kCombine>();
  } else if constexpr (kCombine == Combine::kMultiply) {
    return FolderOf<ComplexProductRule<T>, kCombine>();
  } else {
    Folder parts = ArithmeticFolder<typename T::value_type, kCombine>();
    parts.values_per_element = 2;
    return parts;
  }
}

// For the second attempt; nothing if the states of ArithmeticFolder have room enough.
template <typename T>
std::optional<Folder> RoomyFolder(Combine combine) {
  if constexpr (!std::is_integral_v<T>) {
    if (combine == Combine::kMultiply) return FolderOf<ScaledProductRule<T>, Combine::kMultiply>();
  }
  if (!std::is_same_v<PartOf<T>, double>) return std::nullopt;
  Folder parts = FolderOf<CompensatedRule<long double>, Combine::kAdd>();
  parts.values_per_element = ComplexNumber<T> ? 2 : 1;
  return parts;
}

Folder ReplacingFolder(int element_size) {
  if (element_size == 1) return FolderOf<ReplaceRule<1>>();
  if (element_size == 2) return FolderOf<ReplaceRule<2>>();
  if (element_size == 4) return FolderOf<ReplaceRule<4>>();
  return element_size == 8 ? FolderOf<ReplaceRule<8>>() : FolderOf<ReplaceRule<16>>();
}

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
  const auto run = [&](const Folder& folder) {
    return ScatterRun(ctx, map, job, folder, target, watch).Run();
  };
  if (job.combine == Combine::kReplace) {
    return run(ReplacingFolder(GetSizeByDataType(target.GetDataType())));
  }
  return Dispatch(kRealTypes | kComplexTypes, target, [&]<typename T>() {
    const uint32_t status =
        run(job.combine == Combine::kAdd ? ArithmeticFolder<T, Combine::kAdd>()
                                         : ArithmeticFolder<T, Combine::kMultiply>());
    if (status != KERNEL_STATUS_OK || !watch.has_tripped()) return status;
    const std::optional<Folder> roomy = RoomyFolder<T>(job.combine);
    return roomy ? run(*roomy) : status;
  });
}

}  // namespace aicpu
