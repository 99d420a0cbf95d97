#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/loops/simd/square.h"

namespace aicpu {

// Strides are in elements.
template <typename T>
struct MatrixView {
  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  static MatrixView ByRows(T* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns, 1};
  }

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  MatrixView Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView Rows(int64_t first, int64_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  MatrixView Columns(int64_t first, int64_t count) const {
    return {data + first * column_stride, rows, count, row_stride, column_stride};
  }
};

// Copies a matrix into rows that are `stride` elements apart. T has 4 or 8 bytes.
template <typename T>
void CopyToRows(const MatrixView<T> from, std::remove_const_t<T>* to, int64_t stride) {
  // A panel's rows are too short to pay for a call each.
  constexpr int64_t kPiece = 64 / sizeof(T);
  if (from.column_stride == 1 && from.columns % kPiece == 0 && from.columns <= 4 * kPiece) {
    for (int64_t i = 0; i < from.rows; ++i) {
      for (int64_t j = 0; j < from.columns; j += kPiece) {
        std::memcpy(to + i * stride + j, &from(i, j), kPiece * sizeof(T));
      }
    }
    return;
  }
  if (from.column_stride == 1) {
    for (int64_t i = 0; i < from.rows; ++i) std::copy_n(&from(i, 0), from.columns, to + i * stride);
    return;
  }
  using Square = SquareOf<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
  constexpr int64_t kSide = Square::kSide;
  const int64_t rows = from.row_stride == 1 ? from.rows / kSide * kSide : 0;
  const int64_t columns = from.columns / kSide * kSide;
  for (int64_t j = 0; j < columns; j += kSide) {
    for (int64_t i = 0; i < rows; i += kSide) {
      Square::Transpose(
          reinterpret_cast<const std::byte*>(&from(i, j)), from.column_stride * int64_t{sizeof(T)},
          reinterpret_cast<std::byte*>(to + i * stride + j), stride * int64_t{sizeof(T)});
    }
  }
  for (int64_t j = rows == from.rows ? columns : 0; j < from.columns; ++j) {
    for (int64_t i = j < columns ? rows : 0; i < from.rows; ++i) to[i * stride + j] = from(i, j);
  }
}

// The same into rows of `width` elements, which end in zeros.
template <typename T>
void CopyToPanel(const MatrixView<T>& from, std::remove_const_t<T>* to, int64_t width) {
  if (from.columns < width) std::fill_n(to, from.rows * width, 0);
  CopyToRows(from, to, width);
}

}  // namespace aicpu
