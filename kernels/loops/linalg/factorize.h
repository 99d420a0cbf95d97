// LU and Cholesky decompositions in place, for float, double and complex matrices. They halve a
// matrix recursively, which leaves nearly all work to matrix products on the pool.
//
// Each returns false if the call was cancelled. No matrix may be empty.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/loops/linalg/matrix_product.h"

namespace aicpu {

// Cheaper than a complex number's modulus, and cannot overflow.
template <typename T>
auto LargestPart(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(value);
  } else {
    return std::max(std::abs(value.real()), std::abs(value.imag()));
  }
}

template <typename T>
T ConjugateOf(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value;
  } else {
    return std::conj(value);
  }
}

// Up to this order, plain loops do the work.
inline constexpr int64_t kUnblockedOrder = 8;

constexpr int64_t FirstHalfOf(int64_t order) {
  return (order / 2 + kUnblockedOrder - 1) / kUnblockedOrder * kUnblockedOrder;
}

// Swaps each row i in [begin, end), in turn, with row pivots[i].
template <typename T>
[[gnu::noinline]] void SwapPivotRows(const MatrixView<T>& matrix, const int64_t* pivots,
                                     int64_t begin, int64_t end) {
  for (int64_t j = 0; j < matrix.columns; ++j) {
    for (int64_t i = begin; i < end; ++i) std::swap(matrix(i, j), matrix(pivots[i], j));
  }
}

enum class Triangle { kUnitLower, kLower, kUpper };

// Replaces b with the x for which a triangle of `square`, times x, is b.
template <typename T>
[[gnu::noinline]] bool SolveTriangle(const CpuKernelContext& ctx, Triangle triangle,
                                     const MatrixView<T>& square, const MatrixView<T>& b) {
  const int64_t order = square.rows;
  const bool is_upper = triangle == Triangle::kUpper;
  if (order > kUnblockedOrder) {
    const int64_t half = FirstHalfOf(order);
    std::pair<int64_t, int64_t> early = {0, half};
    std::pair<int64_t, int64_t> late = {half, order - half};
    if (is_upper) std::swap(early, late);
    const auto part = [&](auto rows, auto columns) {
      return square.Rows(rows.first, rows.second).Columns(columns.first, columns.second);
    };
    const MatrixView<T> solved = b.Rows(early.first, early.second);
    const MatrixView<T> rest = b.Rows(late.first, late.second);
    return SolveTriangle(ctx, triangle, part(early, early), solved) &&
           SubtractProduct(ctx, part(late, early), solved, rest) &&
           SolveTriangle(ctx, triangle, part(late, late), rest);
  }
  const int64_t stride = b.column_stride;
  for (int64_t step = 0; step < order; ++step) {
    const int64_t i = is_upper ? order - 1 - step : step;
    T* __restrict row = &b(i, 0);
    for (int64_t done = 0; done < step; ++done) {
      const int64_t k = is_upper ? order - 1 - done : done;
      const T factor = square(i, k);
      const T* known = &b(k, 0);
      for (int64_t j = 0; j < b.columns; ++j) {
        row[j * stride] -= PlainProduct(factor, known[j * stride]);
      }
    }
    if (triangle == Triangle::kUnitLower) continue;
    const T diagonal = square(i, i);
    for (int64_t j = 0; j < b.columns; ++j) row[j * stride] /= diagonal;
  }
  return true;
}

// Eliminates the columns [begin, end), whose rows from `begin` on are all that it touches, with
// partial pivoting. That leaves U on and above the diagonal, L below it, and in pivots[i] the row
// that was swapped with row i. A singular matrix gets a 0 on the diagonal.
//
// REQUIRES: the columns are contiguous.
template <typename T>
[[gnu::noinline]] bool FactorizeLu(const CpuKernelContext& ctx, const MatrixView<T>& matrix,
                                   int64_t begin, int64_t end, int64_t* pivots) {
  const int64_t order = matrix.rows;
  if (end - begin > (order <= 2 * kUnblockedOrder ? order : kUnblockedOrder)) {
    const int64_t middle = begin + FirstHalfOf(end - begin);
    const MatrixView<T> left = matrix.Columns(begin, middle - begin);
    const MatrixView<T> right = matrix.Columns(middle, end - middle);
    const MatrixView<T> upper = right.Rows(begin, left.columns);
    if (!FactorizeLu(ctx, matrix, begin, middle, pivots)) return false;
    SwapPivotRows(right, pivots, begin, middle);
    if (!SolveTriangle(ctx, Triangle::kUnitLower, left.Rows(begin, left.columns), upper) ||
        !SubtractProduct(ctx, left.Rows(middle, order - middle), upper,
                         right.Rows(middle, order - middle)) ||
        !FactorizeLu(ctx, matrix, middle, end, pivots)) {
      return false;
    }
    SwapPivotRows(left, pivots, middle, end);
    return true;
  }
  for (int64_t k = begin; k < end; ++k) {
    T* const factors = &matrix(0, k);
    int64_t best = k;
    auto most = LargestPart(factors[k]);
    for (int64_t i = k + 1; i < order; ++i) {
      // A NaN is taken, so that it spreads and is not mistaken for a singularity.
      if (const auto size = LargestPart(factors[i]); size > most || std::isnan(size)) {
        best = i;
        most = size;
      }
    }
    pivots[k] = best;
    for (int64_t j = begin; j < end; ++j) std::swap(matrix(k, j), matrix(best, j));
    if (const T pivot = factors[k]; pivot != T(0)) {
      for (int64_t i = k + 1; i < order; ++i) factors[i] /= pivot;
    }
    for (int64_t j = k + 1; j < end; ++j) {
      T* __restrict column = &matrix(0, j);
      const T top = column[k];
      for (int64_t i = k + 1; i < order; ++i) column[i] -= PlainProduct(factors[i], top);
    }
  }
  return true;
}

template <typename T>
[[gnu::noinline]] void CopyConjugated(const MatrixView<T>& from, const MatrixView<T>& to) {
  // Strips keep the lines of both matrices in the cache when one is transposed.
  constexpr int64_t kStrip = 16;
  for (int64_t first = 0; first < to.columns; first += kStrip) {
    const int64_t last = std::min(first + kStrip, to.columns);
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = first; j < last; ++j) to(i, j) = ConjugateOf(from(i, j));
    }
  }
}

// Replaces the lower triangle with its Cholesky factor, and uses the upper one as working memory.
// Also returns false if the matrix is not positive definite.
template <typename T>
[[gnu::noinline]] bool FactorizeCholesky(const CpuKernelContext& ctx, const MatrixView<T>& matrix) {
  const int64_t order = matrix.rows;
  if (order > kUnblockedOrder) {
    const int64_t half = FirstHalfOf(order);
    const int64_t rest = order - half;
    const MatrixView<T> first = matrix.Rows(0, half).Columns(0, half);
    const MatrixView<T> above = matrix.Rows(0, half).Columns(half, rest);
    const MatrixView<T> below = matrix.Rows(half, rest).Columns(0, half);
    const MatrixView<T> second = matrix.Rows(half, rest).Columns(half, rest);
    CopyConjugated(below.Transposed(), above);
    if (!FactorizeCholesky(ctx, first) || !SolveTriangle(ctx, Triangle::kLower, first, above)) {
      return false;
    }
    CopyConjugated(above.Transposed(), below);
    return SubtractProduct(ctx, below, above, second) && FactorizeCholesky(ctx, second);
  }
  for (int64_t i = 0; i < order; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      T sum = matrix(i, j);
      for (int64_t k = 0; k < j; ++k) sum -= PlainProduct(matrix(i, k), ConjugateOf(matrix(j, k)));
      if (j == i && !(std::real(sum) > 0)) return false;
      matrix(i, j) = j == i ? T(std::sqrt(std::real(sum))) : sum / std::real(matrix(j, j));
    }
  }
  return true;
}

}  // namespace aicpu
