#include "kernels/loops/reduce/reduction_loops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/loops/cache.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/reduce/reduction_loops.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/reduce/combiners-inl.h"
#include "kernels/loops/reduce/scan_loops-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

template <class Combine, class D>
HWY_INLINE hn::Vec<D> FoldInPairs(D d, const hn::TFromD<D>* x, int64_t stride) {
  const auto pair = [&](int64_t row) OPSERVE_VECTOR_LAMBDA {
    return Combine()(d, hn::LoadU(d, x + row * stride), hn::LoadU(d, x + (row + 1) * stride));
  };
  return Combine()(d, Combine()(d, pair(0), pair(2)), Combine()(d, pair(4), pair(6)));
}

// That form errs only with a NaN, which a sum of the same elements shows, or in the sign of a zero.
template <class Combine, typename T>
concept HasHastyForm = std::is_floating_point_v<T> && requires { typename Combine::Hasty; };

// Combines kFoldedAtOnce vectors.
template <class Combine, class D>
HWY_INLINE hn::Vec<D> FoldEight(D d, const hn::TFromD<D>* x, int64_t stride) {
  static_assert(kFoldedAtOnce == 8);
  if constexpr (HasHastyForm<Combine, hn::TFromD<D>>) {
    const auto extreme = FoldInPairs<typename Combine::Hasty>(d, x, stride);
    const auto is_doubtful =
        hn::Or(hn::IsNaN(FoldInPairs<SumOfTwo>(d, x, stride)), hn::Eq(extreme, hn::Zero(d)));
    if (HWY_LIKELY(hn::AllFalse(d, is_doubtful))) return extreme;
  }
  return FoldInPairs<Combine>(d, x, stride);
}

template <class Combine, class D>
HWY_INLINE hn::TFromD<D> FoldLanes([[maybe_unused]] D d, hn::Vec<D> v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    return FoldLanes<Combine>(half,
                              Combine()(half, hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
#endif
  return hn::GetLane(v);
}

// A line is taken as rows of kLineRowBytes, whatever the vectors' width, and the last row is halved
// until one element is left. So every target combines in the same order.
template <typename T, class Combine>
HWY_INLINE T FoldLine(const T* from, const T* const end) {
  constexpr int64_t kWidth = kLineRowBytes / sizeof(T);
  constexpr int64_t kVectors = kWidth / kLanes<T>;
  constexpr int64_t kStretch = kFoldedAtOnce * kWidth;
  const WideTag<T> d;
  hn::Vec<WideTag<T>> row[kVectors];
  PrefetchPast(from, kPrefetchBytes);
  for (int64_t v = 0; v < kVectors; ++v) row[v] = hn::LoadU(d, from + v * kLanes<T>);
  // Odd rows while the sum is still small, then runs, so that few roundings pile up in it.
  for (from += kWidth; (end - from) % kStretch >= kWidth; from += kWidth) {
    PrefetchPast(from, kPrefetchBytes);
    for (int64_t v = 0; v < kVectors; ++v) {
      row[v] = Combine()(d, row[v], hn::LoadU(d, from + v * kLanes<T>));
    }
  }
  while (end - from >= kStretch) {
    const int64_t count = std::min((end - from) / kStretch, kFoldedAtOnce) * kStretch;
    hn::Vec<WideTag<T>> run[kVectors] = {};
    for (int64_t at = 0; at < count; at += kStretch) {
      if (!std::is_same_v<Combine, SumOfTwo>) {
        PrefetchBytesPast(from + at, kPrefetchBytes, kStretch * sizeof(T));
      }
      for (int64_t v = 0; v < kVectors; ++v) {
        const auto eight = FoldEight<Combine>(d, from + at + v * kLanes<T>, kWidth);
        run[v] = at == 0 ? eight : Combine()(d, run[v], eight);
      }
    }
    for (int64_t v = 0; v < kVectors; ++v) row[v] = Combine()(d, row[v], run[v]);
    from += count;
  }
  for (int64_t v = 0; v < kVectors; ++v) {
    const int64_t rest = end - from - v * kLanes<T>;
    if (rest <= 0) continue;
    row[v] = hn::IfThenElse(hn::FirstN(d, std::min(rest, kLanes<T>)),
                            Combine()(d, row[v], hn::LoadU(d, from + v * kLanes<T>)), row[v]);
  }
  for (int64_t half = kVectors / 2; half > 0; half /= 2) {
    for (int64_t v = 0; v < half; ++v) row[v] = Combine()(d, row[v], row[v + half]);
  }
  return FoldLanes<Combine>(d, row[0]);
}

// Returns 0 where it may have erred. An extreme may see elements twice, and in any order.
template <typename T, class Hasty>
HWY_INLINE T FoldLineHastily(const T* from, int64_t count) {
  constexpr int64_t kStep = kLanes<T>;
  const WideTag<T> d;
  auto extreme = hn::LoadU(d, from + count - kStep);
  auto sum = extreme;
  int64_t at = 0;
  for (; at + 4 * kStep <= count; at += 4 * kStep) {
    PrefetchBytesPast(from + at, kPrefetchBytes, 4 * kStep * sizeof(T));
    const auto a = hn::LoadU(d, from + at);
    const auto b = hn::LoadU(d, from + at + kStep);
    const auto c = hn::LoadU(d, from + at + 2 * kStep);
    const auto e = hn::LoadU(d, from + at + 3 * kStep);
    extreme = Hasty()(d, extreme, Hasty()(d, Hasty()(d, a, b), Hasty()(d, c, e)));
    sum = hn::Add(sum, hn::Add(hn::Add(a, b), hn::Add(c, e)));
  }
  for (; at + kStep < count; at += kStep) {
    PrefetchPast(from + at, kPrefetchBytes);
    extreme = Hasty()(d, extreme, hn::LoadU(d, from + at));
    sum = hn::Add(sum, hn::LoadU(d, from + at));
  }
  return hn::AllFalse(d, hn::IsNaN(sum)) ? FoldLanes<Hasty>(d, extreme) : 0;
}

template <typename T, class Combine>
void FoldLines(const RowGroups x, void* folded) {
  for (int64_t line = 0; line < x.groups; ++line) {
    const T* const from = static_cast<const T*>(x.data) + line * x.rows;
    T& result = static_cast<T*>(folded)[line];
    if constexpr (HasHastyForm<Combine, T>) {
      result = FoldLineHastily<T, typename Combine::Hasty>(from, x.rows);
      if (result != 0) continue;
    }
    result = FoldLine<T, Combine>(from, from + x.rows);
  }
}

template <typename T, class Combine>
void FoldRowGroups(const RowGroups x, int64_t rest, void* folded) {
  static_assert(kLanes<T> * sizeof(T) <= kVectorOverrun);
  const WideTag<T> d;
  const int64_t whole_rows = x.rows * x.row_stride;
  for (int64_t group = 0; group < x.groups; ++group) {
    for (int64_t column = 0; column < x.width; column += kLanes<T>) {
      const T* top = static_cast<const T*>(x.data) + group * (whole_rows + rest) + column;
      auto result = hn::LoadU(d, top);
      if (x.rows == kFoldedAtOnce) {
        result = FoldEight<Combine>(d, top, x.row_stride);
      } else {
        for (int64_t at = x.row_stride; at < whole_rows; at += x.row_stride) {
          result = Combine()(d, result, hn::LoadU(d, top + at));
        }
      }
      if (column < rest) {
        result = hn::IfThenElse(hn::FirstN(d, std::min(rest - column, kLanes<T>)),
                                Combine()(d, result, hn::LoadU(d, top + whole_rows)), result);
      }
      hn::StoreU(result, d, static_cast<T*>(folded) + group * x.width + column);
    }
  }
}

template <class V>
HWY_INLINE auto MatchesExtreme(V x, V extreme) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::Or(hn::Eq(x, extreme), hn::IsNaN(x));
  } else {
    return hn::Eq(x, extreme);
  }
}

template <typename T>
int64_t FindExtreme(const void* x, int64_t count, const void* extreme) {
  const WideTag<T> d;
  const T* const elements = static_cast<const T*>(x);
  const T wanted = *static_cast<const T*>(extreme);
  if (std::isnan(wanted)) {
    return std::find_if(elements, elements + count, [](T each) { return std::isnan(each); }) -
           elements;
  }
  const auto matches = [&](int64_t i) OPSERVE_VECTOR_LAMBDA {
    return hn::Eq(hn::LoadU(d, elements + i), hn::Set(d, wanted));
  };
  constexpr int64_t kStep = kLanes<T>;
  int64_t i = 0;
  while (i + 4 * kStep <= count &&
         hn::AllFalse(d, hn::Or(hn::Or(matches(i), matches(i + kStep)),
                                hn::Or(matches(i + 2 * kStep), matches(i + 3 * kStep))))) {
    i += 4 * kStep;
  }
  while (hn::AllFalse(d, matches(i))) i += kStep;
  return i + hn::FindFirstTrue(d, matches(i));
}

template <typename T>
void MarkExtremes(const RowGroups x, const void* extremes, int64_t first_row, void* marks) {
  using Mark = hwy::MakeUnsigned<T>;
  const WideTag<T> d;
  const WideTag<Mark> du;
  for (int64_t group = 0; group < x.groups; ++group) {
    for (int64_t column = 0; column < x.width; column += kLanes<T>) {
      const T* top = static_cast<const T*>(x.data) + group * x.rows * x.row_stride + column;
      const int64_t result = group * x.width + column;
      const auto wanted = hn::LoadU(d, static_cast<const T*>(extremes) + result);
      auto mark = hn::LoadU(du, static_cast<Mark*>(marks) + result);
      for (int64_t row = x.rows - 1; row >= 0; --row) {
        const auto matches = MatchesExtreme(hn::LoadU(d, top + row * x.row_stride), wanted);
        mark = hn::IfThenElse(hn::RebindMask(du, matches),
                              hn::Set(du, static_cast<Mark>(first_row + row)), mark);
      }
      hn::StoreU(mark, du, static_cast<Mark*>(marks) + result);
    }
  }
}

template <typename T, class Combine>
constexpr ReductionLoops kFoldingLoops = {FoldRowGroups<T, Combine>, FoldLines<T, Combine>};

template <typename T>
ReductionLoops ReductionLoopsOf(Reduction reduction) {
  // Only order depends on the sign.
  using Bits = std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;
  if constexpr (sizeof(T) >= sizeof(uint32_t)) {
    if constexpr (std::is_integral_v<T>) {
      if (reduction == Reduction::kProduct) return kFoldingLoops<Bits, ProductOfTwo>;
    }
    if (reduction == Reduction::kSum || reduction == Reduction::kMean) {
      ReductionLoops loops = kFoldingLoops<Bits, SumOfTwo>;
      loops.scan = ScanRowGroups<Bits>;
      loops.advance = AdvanceStarts<Bits>;
      return loops;
    }
  }
  ReductionLoops loops =
      reduction == Reduction::kMax ? kFoldingLoops<T, LargerOfTwo> : kFoldingLoops<T, SmallerOfTwo>;
  loops.find = FindExtreme<Bits>;
  loops.mark = MarkExtremes<Bits>;
  return loops;
}

template <typename... Ts>
ReductionLoops ReductionLoopsAmong(Types<Ts...> /*types*/, Reduction reduction, DataType dtype) {
  ReductionLoops loops;
  ((loops = dtype == DataTypeOf<Ts>() ? ReductionLoopsOf<Ts>(reduction) : loops), ...);
  return loops;
}

}  // namespace

ReductionLoops TargetReductionLoops(Reduction reduction, DataType dtype) {
  return ReductionLoopsAmong(Types<float, double>() | kSignedTypes | kUnsignedTypes, reduction,
                             dtype);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(TargetReductionLoops);

ReductionLoops ReductionLoopsFor(Reduction reduction, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(TargetReductionLoops)(reduction, dtype);
}

}  // namespace aicpu
#endif
