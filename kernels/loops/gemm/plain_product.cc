#include "kernels/loops/gemm/plain_product.h"

#include <functional>
#include <memory>
#include <utility>

#include "kernels/loops/cache.h"
#include "kernels/loops/gemm/strip.h"
#include "kernels/loops/gemm/thin_products.h"
#include "kernels/loops/workers.h"

namespace aicpu {
namespace {

constexpr int64_t kMostPlainRows = 264;
constexpr int64_t kMostPlainDepth = 384;

template <typename T>
constexpr Factors kFactorsOf = std::is_same_v<T, float>      ? Factors::kFloat
                               : std::is_same_v<T, double>   ? Factors::kDouble
                               : std::is_same_v<T, uint32_t> ? Factors::kUint32
                                                             : Factors::kUint64;

// A sum is cut into parts of this many terms, whichever way it takes.
int64_t SlabDepthFor(int64_t depth) {
  return depth <= kMostPlainDepth ? depth : EvenParts::OfAtMost(kMostPlainDepth, depth, 16).most();
}

template <typename T>
bool IsCached(const MatrixView<T>& b) {
  return b.rows * b.row_stride * int64_t{sizeof(T)} <= 16 << 10;
}

template <typename T>
std::byte* BytesAt(T& element) {
  return reinterpret_cast<std::byte*>(&element);
}

// Up to kMostPlainRows of a product whose c has dense rows.
template <typename T>
class RowBlock {
 public:
  RowBlock(const StripKernel& kernel, const MatrixView<T>& a, const MatrixView<T>& c)
      : kernel_(kernel), a_step_(a.column_stride * kSize), rows_(c.rows) {
    for (int64_t i = 0; i < rows_; ++i) {
      a_[i] = BytesAt(a(i, 0));
      c_[i] = BytesAt(c(i, 0));
    }
  }

  void Multiply(const MatrixView<T>& b, bool subtracts) const {
    // One tile reads b once, so packing would only cost.
    const bool stays =
        b.column_stride == 1 && !subtracts && (IsCached(b) || rows_ <= StripKernel::kTileRows);
    const int64_t most_depth = SlabDepthFor(b.rows);
    alignas(kCacheLine) T packed[kMostPlainDepth * StripKernel::kMostPanelBytes / kSize];
    for (int64_t k = 0; k < b.rows; k += most_depth) {
      for (int64_t column = 0; column < b.columns; column += kernel_.panel_columns) {
        const MatrixView<T> panel =
            b.Rows(k, std::min(most_depth, b.rows - k))
                .Columns(column, std::min(kernel_.panel_columns, b.columns - column));
        Strip strip = {.rows = rows_,
                       .columns = panel.columns,
                       .depth = panel.rows,
                       .a = a_,
                       .a_offset = k * a_step_,
                       .a_step = a_step_,
                       .b = BytesAt(panel(0, 0)),
                       .b_step = panel.row_stride * kSize,
                       .c = c_,
                       .c_offset = column * kSize,
                       .finish = {subtracts || k > 0}};
        const int64_t width = kernel_.Padded(panel.columns);
        if (width != panel.columns || !stays) {
          CopyToPanel(panel, packed, width);
          if (subtracts) std::transform(packed, packed + panel.rows * width, packed, std::negate());
          strip.b = BytesAt(*packed);
          strip.b_step = width * kSize;
          FetchNextPanel(strip, panel, column + width < b.columns);
        }
        kernel_.multiply(strip);
      }
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  static void FetchNextPanel(Strip& strip, const MatrixView<T>& panel, bool is_there) {
    if (!is_there) return;
    strip.next = BytesAt(panel(0, panel.columns));
    if (panel.column_stride == 1) {
      strip.next_bytes = panel.rows * strip.b_step;
      strip.next_step = panel.row_stride * kSize;
    } else if (panel.column_stride == panel.rows) {
      strip.next_bytes = panel.rows * strip.b_step;
    }
  }

  const StripKernel& kernel_;
  int64_t a_step_;
  int64_t rows_;
  const std::byte* a_[kMostPlainRows];
  std::byte* c_[kMostPlainRows];
};

// For few rows, and a b whose columns are dense. As the left factor of the transposed product, b is
// read once and where it is.
template <typename T>
void MultiplyTransposed(const StripKernel& kernel, const MatrixView<T>& a, const MatrixView<T>& b,
                        const MatrixView<T>& c) {
  constexpr int64_t kBlockColumns = 96;
  const int64_t width = kernel.Padded(c.rows);
  const int64_t most_depth = SlabDepthFor(b.rows);
  const auto a_memory = std::make_unique_for_overwrite<T[]>(a.columns * width + kCacheLine);
  T* const packed =
      a_memory.get() + -reinterpret_cast<uintptr_t>(a_memory.get()) % kCacheLine / sizeof(T);
  CopyToPanel(a.Transposed(), packed, width);
  alignas(kCacheLine) T memory[kBlockColumns * StripKernel::kMostPanelBytes / sizeof(T)];
  const std::byte* columns[kBlockColumns];
  std::byte* results[kBlockColumns];
  for (int64_t first = 0; first < c.columns; first += kBlockColumns) {
    const int64_t count = std::min(kBlockColumns, c.columns - first);
    for (int64_t j = 0; j < count; ++j) {
      columns[j] = BytesAt(b(0, first + j));
      results[j] = BytesAt(memory[j * width]);
    }
    const int64_t next_count = std::min(kBlockColumns, c.columns - first - count);
    const int64_t next_bytes = b.column_stride == b.rows ? next_count * int64_t{sizeof(T)} : 0;
    for (int64_t k = 0; k < b.rows; k += most_depth) {
      const int64_t depth = std::min(most_depth, b.rows - k);
      kernel.multiply(
          {.rows = count,
           .columns = width,
           .depth = depth,
           .a = columns,
           .a_offset = k * int64_t{sizeof(T)},
           .a_step = sizeof(T),
           .b = BytesAt(packed[k * width]),
           .b_step = width * int64_t{sizeof(T)},
           .c = results,
           .finish = {k > 0},
           .next = next_bytes > 0 ? BytesAt(b(0, first + count)) + k * next_bytes : nullptr,
           .next_bytes = depth * next_bytes});
    }
    CopyToRows(MatrixView<T>{memory, c.rows, count, 1, width}, &c(0, first), c.row_stride);
  }
}

}  // namespace

template <typename T>
void MultiplyMatrices(MatrixView<T> a, MatrixView<T> b, MatrixView<T> c, bool subtracts) {
  // Up to this many rows or columns, most lanes of a strip would idle.
  constexpr int64_t kThin = 2;
  constexpr int64_t kMostTransposedDepth = 4096;
  if (c.column_stride != 1 || (c.columns == 1 && c.row_stride == 1)) {
    a = std::exchange(b, a.Transposed()).Transposed();
    c = c.Transposed();
  }
  const bool has_dots = a.column_stride == 1 && b.row_stride == 1;
  if (has_dots && std::min(c.rows, c.columns) <= kThin &&
      (b.column_stride != 1 || b.rows > c.columns)) {
    return MultiplyByDots(a, b, c, subtracts);
  }
  // With so few rows, the time goes to fetching b, which is fastest row by row.
  constexpr int64_t kFewRows = 8;
  if (c.rows <= kFewRows && b.column_stride == 1 && c.columns > 128 && !IsCached(b) && !subtracts) {
    return MultiplyByRows(a, b, c);
  }
  const StripKernel& kernel = *FindStripKernel(kFactorsOf<T>);
  if (b.column_stride != 1 && !subtracts && c.rows <= kernel.panel_columns &&
      c.columns > 2 * kernel.panel_columns && b.rows <= kMostTransposedDepth) {
    return MultiplyTransposed(kernel, a, b, c);
  }
  // Each step along a row of a transposed a would land in another line of the cache.
  const bool copies_a =
      a.column_stride != 1 && c.columns > 2 * kernel.panel_columns && c.rows > kThin;
  const int64_t height =
      c.rows <= kMostPlainRows
          ? c.rows
          : EvenParts::OfAtMost(kMostPlainRows, c.rows, StripKernel::kTileRows).most();
  const auto copy = copies_a ? std::make_unique_for_overwrite<T[]>(height * a.columns) : nullptr;
  for (int64_t row = 0; row < c.rows; row += height) {
    MatrixView<T> rows = a.Rows(row, std::min(height, c.rows - row));
    if (copies_a) {
      CopyToRows(rows, copy.get(), rows.columns);
      rows = MatrixView<T>::ByRows(copy.get(), rows.rows, rows.columns);
    }
    RowBlock<T>(kernel, rows, c.Rows(row, rows.rows)).Multiply(b, subtracts);
  }
}

template <typename T>
using Matrix = MatrixView<T>;

template void MultiplyMatrices(Matrix<float>, Matrix<float>, Matrix<float>, bool);
template void MultiplyMatrices(Matrix<double>, Matrix<double>, Matrix<double>, bool);
template void MultiplyMatrices(Matrix<uint32_t>, Matrix<uint32_t>, Matrix<uint32_t>, bool);
template void MultiplyMatrices(Matrix<uint64_t>, Matrix<uint64_t>, Matrix<uint64_t>, bool);

}  // namespace aicpu
