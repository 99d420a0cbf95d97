#include "kernels/loops/move/scatter_folders.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/scaled_product.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu::scatter {
namespace {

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
  static State Start(Value value) { return ValueAs<double>(value); }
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

}  // namespace

uint32_t ChooseFolders(Combine combine, const Tensor& target, Folders& folders) {
  if (combine == Combine::kReplace) {
    folders.usual = ReplacingFolder(GetSizeByDataType(target.GetDataType()));
    return KERNEL_STATUS_OK;
  }
  return Dispatch(kRealTypes | kComplexTypes, target, [&]<typename T>() -> uint32_t {
    folders = {combine == Combine::kAdd ? ArithmeticFolder<T, Combine::kAdd>()
                                        : ArithmeticFolder<T, Combine::kMultiply>(),
               RoomyFolder<T>(combine)};
    return KERNEL_STATUS_OK;
  });
}

}  // namespace aicpu::scatter
