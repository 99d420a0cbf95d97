// LU and Cholesky decompositions in place, for real and complex matrices. They halve a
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

#include "kernels/loops/blocks.h"
#include "kernels/loops/linalg/matrix_product.h"
#include "kernels/loops/scaled_product.h"
#include "status.h"

namespace aicpu {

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
[[gnu::noinline]] bool SwapPivotRows(const CpuKernelContext& ctx, const MatrixView<T>& matrix,
                                     const int64_t* pivots, int64_t begin, int64_t end) {
  return ForEachUntilCancelled(ctx, matrix.columns, end - begin, [=](int64_t j) {
    for (int64_t i = begin; i < end; ++i) std::swap(matrix(i, j), matrix(pivots[i], j));
  });
}

// Leaves a square matrix, or its adjoint, with contiguous columns in place of contiguous rows.
template <typename T>
bool ArrangeByColumns(const CpuKernelContext& ctx, const MatrixView<T>& matrix, bool adjoint) {
  const int64_t order = matrix.rows;
  T* const data = matrix.data;
  if (adjoint) {
    // Read by columns, the memory already holds the transpose.
    return std::is_floating_point_v<T> || ForEachUntilCancelled(ctx, order, order, [=](int64_t i) {
             std::transform(data + i * order, data + (i + 1) * order, data + i * order,
                            ConjugateOf<T>);
           });
  }
  // Strips keep the lines on both sides of the diagonal in the cache.
  constexpr int64_t kStrip = 8;
  return ForEachUntilCancelled(ctx, CeilDiv(order, kStrip), kStrip * order, [=](int64_t strip) {
    const int64_t first = strip * kStrip;
    for (int64_t i = first + 1; i < order; ++i) {
      const int64_t last = std::min(first + kStrip, i);
      for (int64_t j = first; j < last; ++j) std::swap(data[i * order + j], data[j * order + i]);
    }
  });
}

// REQUIRES: the elements are contiguous.
template <typename T>
bool SetToIdentity(const CpuKernelContext& ctx, const MatrixView<T>& matrix) {
  const int64_t size = matrix.rows * matrix.rows;
  const auto clear = [&](int64_t i) {
    std::fill_n(matrix.data + i * kBlockCost, std::min(kBlockCost, size - i * kBlockCost), T(0));
  };
  if (!ForEachUntilCancelled(ctx, CeilDiv(size, kBlockCost), kBlockCost, clear)) return false;
  for (int64_t i = 0; i < matrix.rows; ++i) matrix(i, i) = 1;
  return true;
}

enum class Triangle { kUnitLower, kLower, kUnitUpper, kUpper };

// Replaces b with the x for which a triangle of `square`, times x, is b.
template <typename T>
[[gnu::noinline]] bool SolveTriangle(const CpuKernelContext& ctx, Triangle triangle,
                                     const MatrixView<T>& square, const MatrixView<T>& b) {
  const int64_t order = square.rows;
  const bool is_upper = triangle == Triangle::kUnitUpper || triangle == Triangle::kUpper;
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
  const bool is_unit = triangle == Triangle::kUnitLower || triangle == Triangle::kUnitUpper;
  for (int64_t step = 0; step < order; ++step) {
    const int64_t i = is_upper ? order - 1 - step : step;
    // Some elements of the row at a time, which stay in registers.
    const auto solve = [&]<int64_t kWidth>(int64_t first) {
      T rest[kWidth];
      for (int64_t j = 0; j < kWidth; ++j) rest[j] = (&b(i, first))[j];
      for (int64_t done = 0; done < step; ++done) {
        const int64_t k = is_upper ? order - 1 - done : done;
        const T factor = square(i, k);
        const T* known = &b(k, first);
        for (int64_t j = 0; j < kWidth; ++j) rest[j] -= PlainProduct(factor, known[j]);
      }
      const T diagonal = square(i, i);
      for (int64_t j = 0; !is_unit && j < kWidth; ++j) rest[j] /= diagonal;
      std::copy_n(rest, kWidth, &b(i, first));
    };
    constexpr int64_t kWidth = 8;
    int64_t j = 0;
    for (; b.column_stride == 1 && j + kWidth <= b.columns; j += kWidth)
      solve.template operator()<kWidth>(j);
    for (; j < b.columns; ++j) solve.template operator()<1>(j);
  }
  return true;
}

// Eliminates the columns [begin, end), whose rows from `begin` on are all that it touches, with
// partial pivoting. That leaves U on and above the diagonal, L below it, and in pivots[i] the row
// that was swapped with row i. A singular matrix gets a 0 on the diagonal. Another row is taken
// only if its element exceeds `threshold` times that on the diagonal.
//
// REQUIRES: the columns are contiguous.
template <typename T>
[[gnu::noinline]] bool FactorizeLu(const CpuKernelContext& ctx, const MatrixView<T>& matrix,
                                   int64_t begin, int64_t end, int64_t* pivots,
                                   RealOf<T> threshold = 1) {
  const int64_t order = matrix.rows;
  if (end - begin > (order <= 2 * kUnblockedOrder ? order : kUnblockedOrder)) {
    const int64_t middle = begin + FirstHalfOf(end - begin);
    const MatrixView<T> left = matrix.Columns(begin, middle - begin);
    const MatrixView<T> right = matrix.Columns(middle, end - middle);
    const MatrixView<T> upper = right.Rows(begin, left.columns);
    return FactorizeLu(ctx, matrix, begin, middle, pivots, threshold) &&
           SwapPivotRows(ctx, right, pivots, begin, middle) &&
           SolveTriangle(ctx, Triangle::kUnitLower, left.Rows(begin, left.columns), upper) &&
           SubtractProduct(ctx, left.Rows(middle, order - middle), upper,
                           right.Rows(middle, order - middle)) &&
           FactorizeLu(ctx, matrix, middle, end, pivots, threshold) &&
           SwapPivotRows(ctx, left, pivots, middle, end);
  }
  for (int64_t k = begin; k < end; ++k) {
    T* const factors = &matrix(0, k);
    int64_t best = k;
    auto most = threshold * LargestPart(factors[k]);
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

// Replaces b with the x for which L U x is b.
template <typename T>
bool SolveWithLu(const CpuKernelContext& ctx, const MatrixView<T>& lu, const MatrixView<T>& b) {
  return SolveTriangle(ctx, Triangle::kUnitLower, lu, b) &&
         SolveTriangle(ctx, Triangle::kUpper, lu, b);
}

// The same for the matrix that FactorizeLu was given. REQUIRES: the rows of b are contiguous.
template <typename T>
bool Substitute(const CpuKernelContext& ctx, const MatrixView<T>& lu, const int64_t* pivots,
                const MatrixView<T>& b) {
  const auto substitute = [&](int64_t begin, int64_t end) {
    const MatrixView<T> part = b.Columns(begin, end - begin);
    for (int64_t i = 0; i < lu.rows; ++i) {
      if (pivots[i] == i) continue;
      std::swap_ranges(&part(i, 0), &part(i, 0) + part.columns, &part(pivots[i], 0));
    }
    return SolveWithLu(ctx, lu, part);
  };
  const int64_t width = std::max<int64_t>(192, ItemsPerBlock(lu.rows * lu.rows));
  if (b.columns <= width) return substitute(0, b.columns);
  // A part fails only if the call is cancelled, which ParallelFor reports too.
  return CpuKernelUtils::ParallelFor(ctx, b.columns, width, substitute) == KERNEL_STATUS_OK;
}

template <typename T>
[[gnu::noinline]] bool CopyConjugated(const CpuKernelContext& ctx, const MatrixView<T>& from,
                                      const MatrixView<T>& to) {
  // Strips keep the lines of both matrices in the cache when one is transposed.
  constexpr int64_t kStrip = 16;
  const auto copy = [&](int64_t strip) {
    const int64_t first = strip * kStrip;
    const int64_t last = std::min(first + kStrip, to.columns);
    for (int64_t i = 0; i < to.rows; ++i) {
      for (int64_t j = first; j < last; ++j) to(i, j) = ConjugateOf(from(i, j));
    }
  };
  return ForEachUntilCancelled(ctx, CeilDiv(to.columns, kStrip), kStrip * to.rows, copy);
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
    return CopyConjugated(ctx, below.Transposed(), above) && FactorizeCholesky(ctx, first) &&
           SolveTriangle(ctx, Triangle::kLower, first, above) &&
           CopyConjugated(ctx, above.Transposed(), below) &&
           SubtractProduct(ctx, below, above, second) && FactorizeCholesky(ctx, second);
  }
  // By columns, whose elements do not wait for each other's divisions.
  for (int64_t j = 0; j < order; ++j) {
    for (int64_t i = j; i < order; ++i) {
      T sum = matrix(i, j);
      for (int64_t k = 0; k < j; ++k) sum -= PlainProduct(matrix(i, k), ConjugateOf(matrix(j, k)));
      if (j == i && !(std::real(sum) > 0)) return false;
      matrix(i, j) = j == i ? T(std::sqrt(std::real(sum))) : sum / std::real(matrix(j, j));
    }
  }
  return true;
}

}  // namespace aicpu
