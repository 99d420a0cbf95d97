// Running sums, along and down a tile.
#if defined(OPSERVE_SCAN_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_SCAN_LOOPS_INL_H
#undef OPSERVE_SCAN_LOOPS_INL_H
#else
#define OPSERVE_SCAN_LOOPS_INL_H
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/loops/reduce/reduction_loops.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// A running sum restarts from zero after this many terms, so that few roundings pile up in it.
inline constexpr int64_t kScanRun = 32;
inline constexpr int64_t kScanBand = 1024;

// Adding -0 changes nothing, whereas +0 turns a -0 into +0.
template <typename T>
inline constexpr T kNeutralTerm = static_cast<T>(-0.0);

// Moves lanes up by `distance`, or down if that is negative, and brings in neutral terms.
template <class D>
HWY_INLINE hn::Vec<D> SlideLanes(D d, hn::Vec<D> v, int distance) {
  const hn::RebindToSigned<D> di;
  const auto source = hn::Sub(hn::Iota(di, 0), hn::Set(di, distance));
  const auto wrapped = hn::And(source, hn::Set(di, kLanes<hn::TFromD<D>> - 1));
  return hn::IfThenElse(hn::RebindMask(d, hn::Eq(source, wrapped)),
                        hn::TableLookupLanes(v, hn::IndicesFromVec(d, wrapped)),
                        hn::Set(d, kNeutralTerm<hn::TFromD<D>>));
}

// Sklansky's scan: in groups of 2, 4, 8... lanes, the later half adds the earlier half's last sum.
// Since neighbours then add the same number, rounding keeps them in order.
template <bool kIsReversed, int kHalf = 1, class D>
HWY_INLINE hn::Vec<D> ScanLanes([[maybe_unused]] D d, hn::Vec<D> sums) {
  using Bits = hwy::MakeUnsigned<hn::TFromD<D>>;
  constexpr int kCount = kLanes<Bits>;
  if constexpr (kHalf >= kCount) {
    return sums;
  } else {
    // Within 16 bytes, a shuffle of bytes is the quicker.
    constexpr bool kIsNear = 2 * kHalf * sizeof(Bits) <= 16;
    struct Tables {
      Bits sources[kCount];
      Bits is_later[kCount];
    };
    static constexpr Tables kTables = [] {
      constexpr int kMirror = kIsReversed ? kCount - 1 : 0;
      Tables tables = {};
      for (int lane = 0; lane < kCount; ++lane) {
        const Bits source = (((lane ^ kMirror) & -2 * kHalf) | (kHalf - 1)) ^ kMirror;
        const auto bytes = source * sizeof(Bits) % 16 * 0x0101010101010101 + 0x0706050403020100;
        tables.sources[lane] = kIsNear ? static_cast<Bits>(bytes) : source;
        tables.is_later[lane] = ((lane ^ kMirror) & kHalf) != 0 ? ~Bits{0} : 0;
      }
      return tables;
    }();
    const hn::RebindToUnsigned<D> du;
    const auto sources = hn::LoadU(du, kTables.sources);
    const auto earlier = kIsNear
                             ? hn::BitCast(d, hn::TableLookupBytes(hn::BitCast(du, sums), sources))
                             : hn::TableLookupLanes(sums, hn::IndicesFromVec(d, sources));
    const auto is_later = hn::MaskFromVec(hn::BitCast(d, hn::LoadU(du, kTables.is_later)));
    return ScanLanes<kIsReversed, 2 * kHalf>(
        d, hn::IfThenElse(is_later, hn::Add(sums, earlier), sums));
  }
}

enum class ScanOutput { kNone, kSums, kSumsFromStarts };

// A ScanTarget, from some column on.
template <typename T, ScanOutput kOutput>
struct ScanColumns {
  static constexpr bool kIsWritten = kOutput != ScanOutput::kNone;
  static constexpr bool kHasStarts = kOutput == ScanOutput::kSumsFromStarts;

  ScanColumns(const ScanTarget& target, int64_t offset, int64_t column)
      : y(kIsWritten ? static_cast<T*>(target.y) + offset + column : nullptr),
        row_stride(target.row_stride),
        high(kHasStarts ? static_cast<const T*>(target.starts.high) + column : nullptr),
        low(kHasStarts ? static_cast<const T*>(target.starts.low) + column : nullptr) {}

  T* y;
  int64_t row_stride;
  const T* high;
  const T* low;
};

// Scans consecutive elements.
template <typename T, class Columns>
HWY_INLINE T ScanAlongLanes(const T* x, int64_t count, ScanOrder order, T carry, const Columns to) {
  const WideTag<T> d;
  const hn::RebindToSigned<WideTag<T>> di;
  const int direction = order.is_reversed ? -1 : 1;
  const auto last = hn::IndicesFromVec(d, hn::Set(di, order.is_reversed ? 0 : kLanes<T> - 1));
  const int64_t vectors = (count + kLanes<T> - 1) / kLanes<T>;
  const auto high = hn::Set(d, Columns::kHasStarts ? *to.high : 0);
  const auto low = hn::Set(d, Columns::kHasStarts ? *to.low : 0);
  auto base = hn::Set(d, carry);
  const auto total_of = [&](auto before, auto own) OPSERVE_VECTOR_LAMBDA {
    const auto sum = hn::Add(base, hn::Add(before, own));
    return Columns::kHasStarts ? hn::Add(high, hn::Add(low, sum)) : sum;
  };
  const bool is_plain = !order.is_reversed && !order.is_exclusive;
  for (int64_t run = 0; run < vectors; run += kScanRun) {
    auto before = hn::Set(d, kNeutralTerm<T>);
    const int64_t end = std::min(run + kScanRun, vectors);
    int64_t step = run;
    // The usual case, without the tests that the others need.
    for (const int64_t whole = is_plain ? std::min(end, count / kLanes<T>) : 0; step < whole;
         ++step) {
      const auto sums = ScanLanes<false>(d, hn::LoadU(d, x + step * kLanes<T>));
      if (Columns::kIsWritten) hn::StoreU(total_of(before, sums), d, to.y + step * kLanes<T>);
      before = hn::Add(before, hn::TableLookupLanes(sums, last));
    }
    for (; step < end; ++step) {
      const int64_t i = (order.is_reversed ? vectors - 1 - step : step) * kLanes<T>;
      auto sums = hn::LoadU(d, x + i);
      if (count - i < kLanes<T>) {
        sums = hn::IfThenElse(hn::FirstN(d, count - i), sums, hn::Set(d, kNeutralTerm<T>));
      }
      sums = order.is_reversed ? ScanLanes<true>(d, sums) : ScanLanes<false>(d, sums);
      if (Columns::kIsWritten) {
        const auto own = order.is_exclusive ? SlideLanes(d, sums, direction) : sums;
        StoreUpTo(count - i, total_of(before, own), d, to.y + i);
      }
      before = hn::Add(before, hn::TableLookupLanes(sums, last));
    }
    base = hn::Add(base, before);
  }
  return hn::GetLane(base);
}

// Scans the columns that one vector holds, of which at most `width` exist.
template <typename T, class Columns>
HWY_INLINE void ScanDownLanes(const T* x, const RowGroups& shape, int64_t width, ScanOrder order,
                              T* carries, const Columns to) {
  const WideTag<T> d;
  const auto zero = hn::Zero(d);
  const auto high = Columns::kHasStarts ? LoadUpTo(width, d, to.high, zero) : zero;
  const auto low = Columns::kHasStarts ? LoadUpTo(width, d, to.low, zero) : zero;
  auto base = hn::LoadU(d, carries);
  for (int64_t run = 0; run < shape.rows; run += kScanRun) {
    auto before = hn::Set(d, kNeutralTerm<T>);
    for (int64_t step = run; step < std::min(run + kScanRun, shape.rows); ++step) {
      const int64_t row = order.is_reversed ? shape.rows - 1 - step : step;
      const auto after = hn::Add(before, hn::LoadU(d, x + row * shape.row_stride));
      if (Columns::kIsWritten) {
        const auto sum = hn::Add(base, order.is_exclusive ? before : after);
        StoreUpTo(width, Columns::kHasStarts ? hn::Add(high, hn::Add(low, sum)) : sum, d,
                  to.y + row * to.row_stride);
      }
      before = after;
    }
    base = hn::Add(base, before);
  }
  StoreUpTo(width, base, d, carries);
}

// The same for `width` columns, row by row. That is slower, unless rows lie at the same few places
// in their pages: down a column, loads then wait for earlier stores.
// REQUIRES: `width` is at most kScanBand, in whole vectors.
template <typename T, class Columns>
HWY_INLINE void ScanDownBand(const T* x, const RowGroups& shape, int64_t width, ScanOrder order,
                             T* carries, const Columns to) {
  const WideTag<T> d;
  HWY_ALIGN T sums[kScanBand];
  for (int64_t run = 0; run < shape.rows; run += kScanRun) {
    std::fill_n(sums, width, kNeutralTerm<T>);
    for (int64_t step = run; step < std::min(run + kScanRun, shape.rows); ++step) {
      const int64_t row = order.is_reversed ? shape.rows - 1 - step : step;
      for (int64_t i = 0; i < width; i += kLanes<T>) {
        const auto before = hn::Load(d, sums + i);
        const auto after = hn::Add(before, hn::LoadU(d, x + row * shape.row_stride + i));
        hn::Store(after, d, sums + i);
        auto sum = hn::Add(hn::LoadU(d, carries + i), order.is_exclusive ? before : after);
        if (Columns::kHasStarts) {
          sum = hn::Add(hn::LoadU(d, to.high + i), hn::Add(hn::LoadU(d, to.low + i), sum));
        }
        hn::StoreU(sum, d, to.y + row * to.row_stride + i);
      }
    }
    for (int64_t i = 0; i < width; ++i) carries[i] += sums[i];
  }
}

// The same for a single column, with the same roundings.
template <typename T, class Columns>
HWY_INLINE void ScanDownElements(const T* x, const RowGroups& shape, ScanOrder order, T& carry,
                                 const Columns to) {
  const T high = Columns::kHasStarts ? *to.high : 0;
  const T low = Columns::kHasStarts ? *to.low : 0;
  T base = carry;
  for (int64_t run = 0; run < shape.rows; run += kScanRun) {
    T before = kNeutralTerm<T>;
    for (int64_t step = run; step < std::min(run + kScanRun, shape.rows); ++step) {
      const int64_t row = order.is_reversed ? shape.rows - 1 - step : step;
      const T after = before + x[row * shape.row_stride];
      const T sum = base + (order.is_exclusive ? before : after);
      to.y[row * to.row_stride] = Columns::kHasStarts ? high + (low + sum) : sum;
      before = after;
    }
    base += before;
  }
  carry = base;
}

// Only a tile of one group has starts.
template <typename T, ScanOutput kOutput>
HWY_NOINLINE void ScanRowGroupsTo(const RowGroups x, ScanOrder order, T* carries,
                                  const ScanTarget target) {
  using Columns = ScanColumns<T, kOutput>;
  for (int64_t group = 0; group < x.groups; ++group) {
    const T* from = static_cast<const T*>(x.data) + group * x.rows * x.row_stride;
    T* carry = carries + group * x.width;
    const int64_t offset = group * x.rows * target.row_stride;
    if (x.row_stride == 1 && x.rows >= kScanRun) {
      *carry = ScanAlongLanes(from, x.rows, order, *carry, Columns(target, offset, 0));
    } else if (Columns::kIsWritten && x.width < kLanes<T>) {  // Storing part of a vector is slow.
      for (int64_t column = 0; column < x.width; ++column) {
        ScanDownElements(from + column, x, order, carry[column], Columns(target, offset, column));
      }
    } else {
      int64_t column = 0;
      const bool rows_collide = x.row_stride * sizeof(T) % 1024 == 0;
      while (Columns::kIsWritten && rows_collide && x.width - column >= kScanBand / 8) {
        const int64_t width = std::min(kScanBand, (x.width - column) / kLanes<T> * kLanes<T>);
        ScanDownBand(from + column, x, width, order, carry + column,
                     Columns(target, offset, column));
        column += width;
      }
      for (; column < x.width; column += kLanes<T>) {
        ScanDownLanes(from + column, x, x.width - column, order, carry + column,
                      Columns(target, offset, column));
      }
    }
  }
}

template <typename T>
void ScanRowGroups(const RowGroups x, ScanOrder order, void* carries, const ScanTarget& target) {
  using enum ScanOutput;
  const auto scan = target.y == nullptr             ? ScanRowGroupsTo<T, kNone>
                    : target.starts.high == nullptr ? ScanRowGroupsTo<T, kSums>
                                                    : ScanRowGroupsTo<T, kSumsFromStarts>;
  scan(x, order, static_cast<T*>(carries), target);
}

// Knuth's two-sum splits high + (low + total) exactly into the next high and low.
template <typename T>
void AdvanceStarts(ScanStarts before, const void* totals, int64_t width, ScanStarts after) {
  const WideTag<T> d;
  const auto neutral = hn::Set(d, kNeutralTerm<T>);
  for (int64_t column = 0; column < width; column += kLanes<T>) {
    const auto load = [&](const void* from) OPSERVE_VECTOR_LAMBDA {
      return from ? LoadUpTo(width - column, d, static_cast<const T*>(from) + column, neutral)
                  : neutral;
    };
    const auto high = load(before.high);
    const auto term = hn::Add(load(before.low), load(totals));
    const auto sum = hn::Add(high, term);
    auto low = neutral;
    if constexpr (std::is_floating_point_v<T>) {
      const auto taken = hn::Sub(sum, high);
      const auto error = hn::Add(hn::Sub(high, hn::Sub(sum, taken)), hn::Sub(term, taken));
      low = hn::IfThenElse(hn::AndNot(hn::Eq(error, neutral), hn::IsFinite(error)), error, neutral);
    }
    StoreUpTo(width - column, sum, d, static_cast<T*>(after.high) + column);
    StoreUpTo(width - column, low, d, static_cast<T*>(after.low) + column);
  }
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
