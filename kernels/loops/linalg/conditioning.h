// How near to singular a matrix is, from its factors or its inverse, in O(n^2) steps.
//
// An estimate is infinite or NaN if a pivot is 0 or the call was cancelled.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/linalg/factorize.h"

namespace aicpu {

// No less than the modulus, and NaN if either part is.
template <typename T>
RealOf<T> SumOfParts(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(value);
  } else {
    return std::abs(value.real()) + std::abs(value.imag());
  }
}

// NaN if any element is.
template <typename T>
RealOf<T> LargestSize(const T* vector, int64_t count) {
  RealOf<T> largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const RealOf<T> size = SumOfParts(vector[i]);
    if (std::isnan(size)) return size;
    largest = std::max(largest, size);
  }
  return largest;
}

// Fixed numbers of size 1 to 2 without a pattern, so that no null vector is orthogonal to them.
inline float ProbeAt(int64_t index) {
  uint64_t bits = static_cast<uint64_t>(index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 29) * 0xD6E8FEB86659FD93;
  const float size = 1 + static_cast<float>(static_cast<int32_t>(bits >> 41)) * 0x1p-23F;
  return (bits >> 40 & 1) != 0 ? size : -size;
}

template <typename T>
MatrixView<T> AsColumn(T* vector, int64_t count) {
  return MatrixView<T>::ByRows(vector, count, 1);
}

// The factor by which a solution with L and U can magnify their rounding errors: the largest
// element of |inverse(LU)| r, where r[i] is the largest row of U that went into row i.
//
// REQUIRES: the columns of `lu` are contiguous, and each array has room for one of them.
template <typename T>
class ErrorGrowth {
 public:
  using Real = RealOf<T>;

  ErrorGrowth(const CpuKernelContext& ctx, const MatrixView<T>& lu, Real* sizes)
      : ctx_(ctx), lu_(lu), order_(lu.rows), sizes_(sizes) {}

  // An upper bound, as if nothing cancelled. Quick, but it grows exponentially with the order.
  Real Bound() const {
    for (int64_t i = 0; i < order_; ++i) {
      Real size = 0;
      for (int64_t j = i; j < order_; ++j) size += SumOfParts(lu_(i, j));
      for (int64_t k = 0; k < i; ++k) size += SumOfParts(lu_(i, k)) * sizes_[k];
      sizes_[i] = size;
    }
    Real total = 0;
    for (int64_t i = order_ - 1; i >= 0; --i) {
      Real size = sizes_[i];
      for (int64_t j = order_ - 1; j > i; --j) size += SumOfParts(lu_(i, j)) * sizes_[j];
      sizes_[i] = size * (1 / LargestPart(lu_(i, i)));
      total += sizes_[i];
    }
    return total;
  }

  // One step of Hager's method, which is exact where one direction dominates the inverse, as it
  // does near a singular matrix. Leaves the right-hand side that it chose, and its solution.
  Real Estimate(T* rhs, T* solution) const {
    constexpr Real kUnknown = std::numeric_limits<Real>::quiet_NaN();
    for (int64_t i = 0; i < order_; ++i) rhs[i] = ProbeAt(i);
    if (!MeasureRows() ||
        !SolveTriangle(ctx_, Triangle::kLower, lu_.Transposed(), AsColumn(rhs, order_)) ||
        !SolveTriangle(ctx_, Triangle::kUnitUpper, lu_.Transposed(), AsColumn(rhs, order_))) {
      return kUnknown;
    }
    for (int64_t i = 0; i < order_; ++i) {
      const T sign = rhs[i] == T(0) ? T(1) : ConjugateOf(rhs[i]) / LargestPart(rhs[i]);
      solution[i] = rhs[i] = sign * sizes_[i];
    }
    return SolveWithLu(ctx_, lu_, AsColumn(solution, order_)) ? LargestSize(solution, order_)
                                                              : kUnknown;
  }

 private:
  bool MeasureRows() const {
    Real* __restrict const sizes = sizes_;
    const int64_t order = order_;
    std::fill_n(sizes, order, 0);
    const auto add_upper = [&](int64_t j) {
      const T* column = &lu_(0, j);
      for (int64_t i = 0; i <= j; ++i) sizes[i] += SumOfParts(column[i]);
    };
    // From the last column, so that each still finds the size of its own row of U.
    const auto spread_lower = [&](int64_t step) {
      const int64_t k = order - 1 - step;
      const T* column = &lu_(0, k);
      const Real size = sizes[k];
      for (int64_t i = k + 1; i < order; ++i) {
        const Real term = SumOfParts(column[i]) * size;
        const Real known = sizes[i];
        sizes[i] = known < term ? term : known;
      }
    };
    return ForEachUntilCancelled(ctx_, order, order, add_upper) &&
           ForEachUntilCancelled(ctx_, order, order, spread_lower);
  }

  const CpuKernelContext& ctx_;
  const MatrixView<T> lu_;
  const int64_t order_;
  Real* const sizes_;
};

// Whether some scaling of rows and columns brings a matrix's condition number below `limit`. The
// least such number is the spectral radius of |inverse| |matrix| (Bauer), which each step of the
// power method bounds from above. `work` has room for two rows.
template <typename T>
bool IsConditionBelow(const CpuKernelContext& ctx, const MatrixView<float>& magnitudes,
                      const MatrixView<T>& inverse, RealOf<T> limit, RealOf<T>* work) {
  using Real = RealOf<T>;
  constexpr int kMostSteps = 12;
  const int64_t order = inverse.rows;
  Real* const weights = work;
  Real* const image = work + order;
  std::fill_n(weights, order, 1);
  for (int step = 0; step < kMostSteps; ++step) {
    bool is_below = true;
    const auto apply_matrix = [&](int64_t j) {
      for (int64_t i = 0; i < order; ++i) image[i] += magnitudes(i, j) * weights[j];
    };
    const auto apply_inverse = [&](int64_t i) {
      Real sum = 0;
      for (int64_t j = 0; j < order; ++j) sum += SumOfParts(inverse(i, j)) * image[j];
      is_below &= sum < limit * weights[i];
      weights[i] = sum;
    };
    std::fill_n(image, order, 0);
    if (!ForEachUntilCancelled(ctx, order, order, apply_matrix) ||
        !ForEachUntilCancelled(ctx, order, order, apply_inverse)) {
      return false;
    }
    const Real largest = LargestSize(weights, order);
    if (is_below || !std::isfinite(largest)) return is_below;
    for (int64_t i = 0; i < order; ++i) {
      weights[i] = std::max(weights[i] / largest, std::numeric_limits<Real>::min());
    }
  }
  return false;
}

// Whether a Hermitian matrix, scaled to a diagonal of ones, has no eigenvalue as small as the
// rounding errors of its Cholesky factor. `work` has room for a row.
template <typename T>
bool IsClearlyDefinite(const CpuKernelContext& ctx, const MatrixView<T>& factor,
                       const RealOf<T>* diagonal, T* work) {
  using Real = RealOf<T>;
  constexpr Real kEpsilon = std::numeric_limits<Real>::epsilon();
  constexpr int kMostSteps = 3;
  const int64_t order = factor.rows;
  const Real noise = (2 + std::sqrt(static_cast<Real>(order)) / 2) * kEpsilon;
  // The eigenvalues add up to the order, so all but the least multiply to less than 3.
  Real determinant = 1;
  for (int64_t i = 0; i < order; ++i) {
    determinant *= std::real(factor(i, i)) / diagonal[i] * std::real(factor(i, i));
  }
  if (determinant > 3 * noise) return true;

  // Inverse iteration. Solving with the transpose for a conjugate gives the conjugate solution.
  const auto squared_norm = [&] {
    Real sum = 0;
    for (int64_t i = 0; i < order; ++i)
      sum += std::real(PlainProduct(work[i], ConjugateOf(work[i])));
    return sum;
  };
  for (int64_t i = 0; i < order; ++i) work[i] = ProbeAt(i);
  for (int step = 0; step < kMostSteps; ++step) {
    for (int64_t i = 0; i < order; ++i) work[i] = ConjugateOf(work[i]);
    if (!SolveTriangle(ctx, Triangle::kUpper, factor.Transposed(), AsColumn(work, order))) {
      return false;
    }
    for (int64_t i = 0; i < order; ++i) work[i] = ConjugateOf(work[i]) * std::sqrt(diagonal[i]);
    const Real shrink = 1 / std::sqrt(squared_norm());
    for (int64_t i = 0; i < order; ++i) work[i] *= shrink * std::sqrt(diagonal[i]);
    if (!SolveTriangle(ctx, Triangle::kLower, factor, AsColumn(work, order))) return false;
    const Real eigenvalue = 1 / squared_norm();
    if (!(eigenvalue > noise) || shrink == 0) return false;
    if (eigenvalue > 0x1p18F * kEpsilon) break;
  }
  return true;
}

}  // namespace aicpu
