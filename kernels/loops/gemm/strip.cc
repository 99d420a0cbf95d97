#include "kernels/loops/gemm/strip.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/loops/cache.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/gemm/strip.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/gemm/dots-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

// The loops over a tile must vanish, so that its sums can live in registers.
#undef OPSERVE_UNROLLED
#if HWY_IS_ASAN || HWY_IS_TSAN || HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
#define OPSERVE_UNROLLED
#else
#define OPSERVE_UNROLLED _Pragma("GCC unroll 24")
#endif

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

// Where another thread shares the core, every instruction beside the multiplications costs time.
constexpr int64_t kWordsAtOnce = 4;

// A tile's share of what its strip fetches: so many lines for every kWordsAtOnce.
struct Fetching {
  uintptr_t address;
  int64_t lines;
  int64_t step;
};

template <int kRows, int kVectors, class D, class V>
HWY_INLINE void AddToRows(D d, const std::byte* const* rows, int64_t offset,
                          V (&sums)[kRows * kVectors]) {
  OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
    const auto* const row = reinterpret_cast<const hn::TFromD<D>*>(rows[i / kVectors] + offset);
    sums[i] = hn::Add(sums[i], hn::LoadU(d, row + i % kVectors * hn::MaxLanes(d)));
  }
}

template <int kRows, int kVectors, class D, class V>
HWY_INLINE void AddToColumns(D d, const void* terms, V (&sums)[kRows * kVectors]) {
  OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
    const auto* const first = static_cast<const hn::TFromD<D>*>(terms);
    sums[i] = hn::Add(sums[i], hn::LoadU(d, first + i % kVectors * hn::MaxLanes(d)));
  }
}

template <int kRows, int kVectors, class D, class V>
HWY_INLINE void StoreRows(D d, V (&sums)[kRows * kVectors], std::byte* const* rows,
                          int64_t offset) {
  OPSERVE_UNROLLED for (int i = 0; i < kRows; ++i) {
    auto* const row = reinterpret_cast<hn::TFromD<D>*>(rows[i] + offset);
    OPSERVE_UNROLLED for (int j = 0; j < kVectors; ++j) {
      hn::StoreU(sums[i * kVectors + j], d, row + j * hn::MaxLanes(d));
    }
  }
}

template <int kRows, int kVectors, class V>
HWY_INLINE void FinishFloats(const Strip& strip, int64_t row, V (&sums)[kRows * kVectors]) {
  const hn::ScalableTag<float> d;
  const StripFinish& finish = strip.finish;
  if (finish.scales != nullptr) {
    OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = hn::Mul(sums[i], hn::LoadU(d, finish.scales + i % kVectors * hn::MaxLanes(d)));
    }
  }
  if (finish.bias != nullptr) AddToColumns<kRows, kVectors>(d, finish.bias, sums);
  if (finish.addends != nullptr) {
    AddToRows<kRows, kVectors>(d, finish.addends + row, strip.c_offset, sums);
  }
  if (finish.rectifies) {
    OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) { sums[i] = Rectified(d, sums[i]); }
  }
  StoreRows<kRows, kVectors>(d, sums, strip.c + row, strip.c_offset);
}

// GCC would put some multiplications off until later words, run out of registers, and spill a sum.
template <class V>
HWY_INLINE void Pin([[maybe_unused]] V& sum) {
#if HWY_COMPILER_GCC_ACTUAL && (OPSERVE_IS_AVX512 || HWY_TARGET == HWY_AVX2)
  asm volatile("" : "+v"(sum.raw));
#endif
}

template <class Dot, int kRows, int kVectors, class V>
HWY_INLINE void AddWord(const std::byte* const (&a)[kRows], int64_t at, const std::byte* b,
                        V (&sums)[kRows * kVectors]) {
  using Sum = typename Dot::Sum;
  const hn::ScalableTag<Sum> d;
  V columns[kVectors];
  OPSERVE_UNROLLED for (int j = 0; j < kVectors; ++j) {
    columns[j] = hn::LoadU(d, reinterpret_cast<const Sum*>(b) + j * hn::MaxLanes(d));
  }
  OPSERVE_UNROLLED for (int i = 0; i < kRows; ++i) {
    Sum word;
    std::memcpy(&word, a[i] + at, sizeof(word));
    const V factor = hn::Set(d, word);
    OPSERVE_UNROLLED for (int j = 0; j < kVectors; ++j) {
      sums[i * kVectors + j] = Dot::Add(factor, columns[j], sums[i * kVectors + j]);
      Pin(sums[i * kVectors + j]);
    }
  }
}

template <class Dot, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const Strip& strip, int64_t row, const Fetching& fetching) {
  using Sum = typename Dot::Sum;
  using V = typename Dot::V;
  const hn::ScalableTag<Sum> d;
  constexpr int64_t kRowBytes = kVectors * sizeof(V);
  V sums[kRows * kVectors];
  // A strip that only finishes must not turn a -0 into +0.
  const V zero = hn::Set(d, static_cast<Sum>(strip.depth == 0 ? -0.0 : 0.0));
  OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) sums[i] = zero;

  // The end of a long tile would wait for these.
  if (strip.depth >= 128) {
    for (int i = 0; i < kRows; ++i) {
      PrefetchBytesPast(strip.c[row + i], strip.c_offset, kRowBytes);
      if (strip.finish.addends == nullptr) continue;
      PrefetchBytesPast(strip.finish.addends[row + i], strip.c_offset, kRowBytes);
    }
  }

  const std::byte* b = strip.b;
  const int64_t a_step = strip.a_step;
  const int64_t b_step = strip.b_step;
  uintptr_t fetched = fetching.address;
  const int64_t fetched_lines = fetching.lines;
  const int64_t fetched_step = fetching.step;
  for (int64_t segment = 0; segment < strip.segments; ++segment) {
    const std::byte* a[kRows];
    OPSERVE_UNROLLED for (int i = 0; i < kRows; ++i) a[i] = strip.a[segment * strip.rows + row + i];
    int64_t at = strip.a_offset;
    int64_t left = strip.depth;
    if (Dot::kIsTuned && kRows > 2 && a_step == sizeof(Sum) && b_step == kRowBytes) {
      constexpr int64_t kStep = kWordsAtOnce * sizeof(Sum);
      const int64_t end = at + left / kWordsAtOnce * kStep;
      for (left %= kWordsAtOnce; at != end; at += kStep, b += kWordsAtOnce * kRowBytes) {
#pragma GCC unroll 1
        for (int64_t line = 0; line < fetched_lines; ++line) {
          PrefetchToSecondLevel(fetched + line * kCacheLine);
        }
        fetched += fetched_step;
        OPSERVE_UNROLLED for (int k = 0; k < kWordsAtOnce; ++k) {
          AddWord<Dot, kRows, kVectors>(a, at + k * int64_t{sizeof(Sum)}, b + k * kRowBytes, sums);
        }
      }
    }
    for (; left > 0; --left, at += a_step, b += b_step)
      AddWord<Dot, kRows, kVectors>(a, at, b, sums);
  }

  const StripFinish& finish = strip.finish;
  if (finish.adds) AddToRows<kRows, kVectors>(d, strip.c + row, strip.c_offset, sums);
  if (finish.offsets != nullptr) AddToColumns<kRows, kVectors>(d, finish.offsets, sums);
  if constexpr (std::is_same_v<Sum, float>) {
    return FinishFloats<kRows, kVectors>(strip, row, sums);
  } else if constexpr (std::is_same_v<Sum, int32_t>) {
    if (finish.row_terms != nullptr) {
      OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
        const V factors = hn::LoadU(d, finish.term_factors + i % kVectors * hn::MaxLanes(d));
        sums[i] =
            hn::Add(sums[i], hn::Mul(hn::Set(d, finish.row_terms[row + i / kVectors]), factors));
      }
    }
    if (finish.scales != nullptr) {
      const hn::ScalableTag<float> as_float;
      hn::Vec<decltype(as_float)> floats[kRows * kVectors];
      OPSERVE_UNROLLED for (int i = 0; i < kRows * kVectors; ++i) {
        floats[i] = hn::ConvertTo(as_float, sums[i]);
      }
      return FinishFloats<kRows, kVectors>(strip, row, floats);
    }
  }
  StoreRows<kRows, kVectors>(d, sums, strip.c + row, strip.c_offset);
}

using TileFunction = void (*)(const Strip&, int64_t, const Fetching&);

// For a tile whose last vector is not whole. All that has its columns goes through copies.
void MultiplyRaggedTile(TileFunction multiply, int64_t bytes, const Strip& strip, int64_t row,
                        int64_t rows, const Fetching& fetching) {
  constexpr int64_t kRows = StripKernel::kTileRows;
  alignas(kCacheLine) std::byte lines[2 * kRows + 4][StripKernel::kMostPanelBytes];
  int64_t used = 0;
  const auto copy_of = [&](const void* from) -> std::byte* {
    if (from == nullptr) return nullptr;
    std::memset(lines[used] + bytes / kCacheLine * kCacheLine, 0, kCacheLine);
    std::memcpy(lines[used], from, bytes);
    return lines[used++];
  };
  std::byte* c[kRows];
  const std::byte* addends[kRows];
  Strip padded = strip;
  StripFinish& finish = padded.finish;
  for (int64_t i = 0; i < rows; ++i) {
    c[i] = finish.adds ? copy_of(strip.c[row + i] + strip.c_offset) : lines[used++];
    if (finish.addends != nullptr) addends[i] = copy_of(finish.addends[row + i] + strip.c_offset);
  }
  finish.offsets = copy_of(finish.offsets);
  finish.scales = reinterpret_cast<const float*>(copy_of(finish.scales));
  finish.bias = reinterpret_cast<const float*>(copy_of(finish.bias));
  finish.term_factors = reinterpret_cast<const int32_t*>(copy_of(finish.term_factors));
  if (finish.row_terms != nullptr) finish.row_terms += row;
  if (finish.addends != nullptr) finish.addends = addends;
  padded.a += row;
  padded.c = c;
  padded.c_offset = 0;
  multiply(padded, 0, fetching);
  for (int64_t i = 0; i < rows; ++i) std::memcpy(strip.c[row + i] + strip.c_offset, c[i], bytes);
}

// Spreads the lines that are left over the turns that are.
HWY_INLINE void Pace(Fetching& fetching, const Strip& strip, int64_t lines, int64_t turns) {
  // More at once would hold up the loads of b itself.
  constexpr int64_t kMostLines = 8;
  fetching.lines = 0;
  if (lines > 0 && strip.next_step != 0) fetching.lines = (strip.b_step - 1) / kCacheLine + 1;
  while (strip.next_step == 0 && fetching.lines * turns < lines && fetching.lines < kMostLines) {
    ++fetching.lines;
  }
  fetching.step = strip.next_step != 0 ? strip.next_step : fetching.lines * kCacheLine;
}

// Each further height would take as long to compile as one of these.
template <class Dot>
constexpr std::array kHeights = {Dot::kRows, 4, 2, 1};

template <class Dot, size_t... kShape>
constexpr std::array<TileFunction, sizeof...(kShape)> TilesOf(
    std::index_sequence<kShape...> /*shapes*/) {
  return {&MultiplyTile<Dot, kHeights<Dot>[kShape % 4], 1 + kShape / 4>...};
}

template <class Dot>
void MultiplyStrip(const Strip& strip) {
  static constexpr auto kTiles =
      TilesOf<Dot>(std::make_index_sequence<size_t{4} * Dot::kVectors>());
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<typename Dot::Sum>());
  const int64_t turns = strip.segments * (strip.depth / kWordsAtOnce);
  int64_t lines_left = turns > 0 ? strip.next_bytes / kCacheLine : 0;
  Fetching fetching = {reinterpret_cast<uintptr_t>(strip.next), 0, 0};
  for (int64_t row = 0, height = 0; row < strip.rows;) {
    // A tile of few rows waits for b, so 8 are 4 and 4.
    const int64_t left = strip.rows - row;
    while (kHeights<Dot>[height] > left || (height == 0 && left == 8)) ++height;
    Pace(fetching, strip, lines_left, std::max<int64_t>((left + 2) / Dot::kRows, 1) * turns);
    const TileFunction multiply = kTiles[(strip.columns - 1) / kLanes * 4 + height];
    if (strip.columns % kLanes == 0) {
      multiply(strip, row, fetching);
    } else {
      const int64_t bytes = strip.columns * int64_t{sizeof(typename Dot::Sum)};
      MultiplyRaggedTile(multiply, bytes, strip, row, kHeights<Dot>[height], fetching);
    }
    row += kHeights<Dot>[height];
    fetching.address += fetching.step * turns;
    lines_left -= fetching.lines * turns;
  }
}

template <class Dot>
const StripKernel* KernelFor() {
  constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<typename Dot::Sum>());
  static constexpr StripKernel kKernel = {&MultiplyStrip<Dot>, kLanes, kLanes * Dot::kVectors};
  return &kKernel;
}

}  // namespace

const StripKernel* StripKernelOfTarget(Factors factors) {
  switch (factors) {
    case Factors::kFloat:
      return KernelFor<PlainDot<float>>();
    case Factors::kDouble:
      return KernelFor<PlainDot<double>>();
    case Factors::kUint32:
      return KernelFor<PlainDot<uint32_t>>();
    case Factors::kUint64:
      return KernelFor<PlainDot<uint64_t>>();
    case Factors::kInt16Pair:
      return KernelFor<Int16PairDot>();
#if OPSERVE_IS_AVX512 || HWY_TARGET == HWY_AVX2
    case Factors::kSmallBytes:
      return KernelFor<SmallBytesDot>();
#endif
#if OPSERVE_IS_AVX512
    case Factors::kBytes:
      return __builtin_cpu_supports("avx512vnni") ? KernelFor<BytesDot>() : nullptr;
    case Factors::kBfloat16Pair:
      return __builtin_cpu_supports("avx512bf16") ? KernelFor<Bfloat16PairDot>() : nullptr;
#endif
    default:
      return nullptr;
  }
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(StripKernelOfTarget);

const StripKernel* FindStripKernel(Factors factors) {
  return HWY_DYNAMIC_DISPATCH(StripKernelOfTarget)(factors);
}

}  // namespace aicpu
#endif
