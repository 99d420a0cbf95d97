#include "kernels/loops/linalg/panel_product.h"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/simd/square.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/linalg/panel_product.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

// A panel is some rows of b, two vectors wide. With six rows of c, that fills 15 registers.
template <typename T>
constexpr int64_t kPanelWidth = 2 * kLanes<T>;
constexpr int64_t kPackedDepth = 384;  // The panel stays in the first-level cache.
constexpr int64_t kStreamedDepth = 8;  // The processor follows only so many streams.

template <class V>
HWY_INLINE V ProductPlus(V a, V b, V sum) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

// Multiplies kRows rows of a, from `row`, by the panel. Sets c's rows to that, or adds it to them.
template <int kRows, typename T>
HWY_INLINE void MultiplyRows(const MatrixView<T>& a, const MatrixView<T>& panel,
                             const MatrixView<T>& c, int64_t row, bool adds) {
  const WideTag<T> d;
  hn::Vec<WideTag<T>> left[kRows];
  hn::Vec<WideTag<T>> right[kRows];
  const T* const top = &a(row, 0);
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    left[i] = right[i] = hn::Zero(d);
    PrefetchPast(&c(row + i, 0), kPanelWidth<T> * sizeof(T));
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < panel.rows; ++k) {
    const auto b_left = hn::LoadU(d, panel.data + k * panel.row_stride);
    const auto b_right = hn::LoadU(d, panel.data + k * panel.row_stride + kLanes<T>);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const auto factor = hn::Set(d, top[i * a.row_stride + k * a.column_stride]);
      left[i] = ProductPlus(factor, b_left, left[i]);
      right[i] = ProductPlus(factor, b_right, right[i]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
    T* const to = c.data + (row + i) * c.row_stride;
    if (adds) {
      left[i] = hn::Add(left[i], hn::LoadU(d, to));
      right[i] = hn::Add(right[i], hn::LoadU(d, to + kLanes<T>));
    }
    hn::StoreU(left[i], d, to);
    hn::StoreU(right[i], d, to + kLanes<T>);
  }
}

// c has the panel's whole width. Meanwhile, this fetches the panel after `unpacked`.
template <typename T>
HWY_NOINLINE void MultiplyPanel(const MatrixView<T> a, const MatrixView<T> panel,
                                const MatrixView<T> c, bool adds, const MatrixView<T>& unpacked) {
  const int64_t share = CeilDiv(unpacked.rows, std::max<int64_t>(c.rows / 6, 1));
  int64_t row = 0;
  for (int64_t fetched = 0; row + 6 <= c.rows; row += 6) {
    for (const int64_t end = std::min(fetched + share, unpacked.rows); fetched < end; ++fetched) {
      PrefetchPast(&unpacked(fetched, 0), kPanelWidth<T> * sizeof(T));
    }
    MultiplyRows<6>(a, panel, c, row, adds);
  }
  for (; row + 2 <= c.rows; row += 2) MultiplyRows<2>(a, panel, c, row, adds);
  if (row < c.rows) MultiplyRows<1>(a, panel, c, row, adds);
}

// For one or two rows, which leave nothing to gain from packing. Returns the columns that it did.
template <typename T>
HWY_NOINLINE int64_t StreamPanels(const MatrixView<T> a, const MatrixView<T> b,
                                  const MatrixView<T> c, bool adds) {
  int64_t column = 0;
  for (; column + kPanelWidth<T> <= c.columns; column += kPanelWidth<T>) {
    const MatrixView<T> panel = b.Rows(0, kStreamedDepth).Columns(column, kPanelWidth<T>);
    for (int64_t k = 0; k < kStreamedDepth; ++k) PrefetchPast(&panel(k, 0), 4 * kCacheLine);
    for (int64_t row = 0; row < c.rows; ++row) {
      MultiplyRows<1>(a, panel, c.Columns(column, kPanelWidth<T>), row, adds);
    }
  }
  return column;
}

// For the last columns, which go through a buffer of the panel's width.
template <typename T>
void MultiplyNarrowPanel(const MatrixView<T>& a, const MatrixView<T>& panel, const MatrixView<T>& c,
                         bool adds) {
  constexpr int64_t kRows = 48;
  T buffer[kRows * kPanelWidth<T>];
  for (int64_t row = 0; row < c.rows; row += kRows) {
    const auto wide = MatrixView<T>::ByRows(buffer, std::min(kRows, c.rows - row), kPanelWidth<T>);
    MultiplyPanel(a.Rows(row, wide.rows), panel, wide, false, panel.Rows(0, 0));
    for (int64_t i = 0; i < wide.rows; ++i) {
      T* const to = &c(row + i, 0);
      for (int64_t j = 0; j < c.columns; ++j) to[j] = adds ? to[j] + wide(i, j) : wide(i, j);
    }
  }
}

// For a whole panel whose columns are contiguous. Returns how many of its rows it did.
template <typename T>
int64_t PackSquares(const MatrixView<T> b, T* memory) {
  using Square = SquareOf<hwy::MakeUnsigned<T>>;
  constexpr int64_t kWidth = kPanelWidth<T>;
  const int64_t rows = kWidth < Square::kSide ? 0 : b.rows / Square::kSide * Square::kSide;
  const int64_t column_bytes = b.column_stride * sizeof(T);
  for (int64_t j = 0; j < kWidth; j += Square::kSide) {
    for (int64_t k = 0; k < rows; k += Square::kSide) {
      // Over a cache line's squares, this covers each of the next panel's columns.
      PrefetchPast(&b(k, j), (kWidth + k / Square::kSide % Square::kSide) * column_bytes);
      Square::Transpose(reinterpret_cast<const std::byte*>(&b(k, j)), column_bytes,
                        reinterpret_cast<std::byte*>(memory + k * kWidth + j), kWidth * sizeof(T));
    }
  }
  return rows;
}

// Pads with zeros.
template <typename T>
MatrixView<T> Pack(const MatrixView<T> b, T* HWY_RESTRICT memory) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  if (b.columns == kWidth && b.column_stride == 1) {
    const WideTag<T> d;
    for (int64_t k = 0; k < b.rows; ++k) {
      hn::StoreU(hn::LoadU(d, &b(k, 0)), d, memory + k * kWidth);
      hn::StoreU(hn::LoadU(d, &b(k, kLanes<T>)), d, memory + k * kWidth + kLanes<T>);
    }
  } else {
    if (b.columns < kWidth) std::fill_n(memory, b.rows * kWidth, 0);
    const int64_t packed = b.columns == kWidth ? PackSquares(b, memory) : 0;
    for (int64_t j = 0; j < b.columns; ++j) {
      for (int64_t k = packed; k < b.rows; ++k) memory[k * kWidth + j] = b(k, j);
    }
  }
  return MatrixView<T>::ByRows(memory, b.rows, kWidth);
}

template <typename T>
void MultiplyPanels(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  alignas(64) T memory[kPackedDepth * kWidth];
  const bool streams = b.column_stride == 1 && c.rows <= kMostStreamedRows && b.row_stride > 128;
  const int64_t most_depth =
      streams ? kStreamedDepth * (c.rows > 2 ? 2 : 1) : EvenTileSize(b.rows, kPackedDepth);
  for (int64_t k = 0; k < b.rows; k += most_depth) {
    const int64_t depth = std::min(most_depth, b.rows - k);
    const MatrixView<T> factors = a.Columns(k, depth);
    const int64_t streamed =
        streams && depth == kStreamedDepth ? StreamPanels(factors, b.Rows(k, depth), c, k > 0) : 0;
    for (int64_t column = streamed; column < c.columns; column += kWidth) {
      const int64_t width = std::min(kWidth, c.columns - column);
      const MatrixView<T> panel = b.Rows(k, depth).Columns(column, width);
      const MatrixView<T> part = c.Columns(column, width);
      if (width < kWidth) {
        MultiplyNarrowPanel(factors, Pack(panel, memory), part, k > 0);
      } else {
        MultiplyPanel(factors, Pack(panel, memory), part, k > 0,
                      panel.Rows(0, b.column_stride == 1 ? depth : 0));
      }
    }
  }
}

}  // namespace

const auto* PanelProductsOfTarget() {
  static constexpr std::tuple kTable = {&MultiplyPanels<float>, &MultiplyPanels<double>,
                                        &MultiplyPanels<uint32_t>, &MultiplyPanels<uint64_t>};
  return &kTable;
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(PanelProductsOfTarget);

template <typename T>
void MultiplyByPanels(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& c) {
  std::get<decltype(&MultiplyByPanels<T>)> (*HWY_DYNAMIC_DISPATCH(PanelProductsOfTarget)())(a, b,
                                                                                            c);
}

template <typename T>
using PanelRef = const MatrixView<T>&;

template void MultiplyByPanels(PanelRef<float>, PanelRef<float>, PanelRef<float>);
template void MultiplyByPanels(PanelRef<double>, PanelRef<double>, PanelRef<double>);
template void MultiplyByPanels(PanelRef<uint32_t>, PanelRef<uint32_t>, PanelRef<uint32_t>);
template void MultiplyByPanels(PanelRef<uint64_t>, PanelRef<uint64_t>, PanelRef<uint64_t>);

}  // namespace aicpu
#endif
