#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "cpu_kernel_utils.h"
#include "cpu_ops_kernel.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/convert.h"
#include "kernels/loops/dtypes.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Numbers between these can be multiplied and divided a few times, even in float32.
constexpr float kLeastOrdinary = 0x1p-24F;
constexpr float kMostOrdinary = 0x1p24F;

// Cheaper than a complex number's modulus, and cannot overflow.
template <typename T>
auto Magnitude(T value) {
  if constexpr (Eigen::NumTraits<T>::IsComplex) {
    return std::max(std::abs(value.real()), std::abs(value.imag()));
  } else {
    return std::abs(value);
  }
}

// Zeros, infinities and NaNs count, since scaling does not change them.
template <typename T>
bool IsOrdinary(T value) {
  const auto size = Magnitude(value);
  return (size >= kLeastOrdinary && size <= kMostOrdinary) || size == 0 || !std::isfinite(size);
}

template <typename T>
T TimesPowerOfTwo(T value, int64_t exponent) {
  if constexpr (Eigen::NumTraits<T>::IsComplex) {
    return {std::scalbln(value.real(), exponent), std::scalbln(value.imag(), exponent)};
  } else {
    return std::scalbln(value, exponent);
  }
}

// A product that keeps its binary exponent apart, so that only the result can overflow.
template <typename T>
class ScaledProduct {
 public:
  void MultiplyBy(T factor) { fraction_ = TakeExponent(fraction_ * TakeExponent(factor)); }
  void MultiplyByPowerOfTwo(int exponent) { exponent_ += exponent; }

  T Value() const { return exponent_ == 0 ? fraction_ : TimesPowerOfTwo(fraction_, exponent_); }

 private:
  // Leaves a number that is safe to multiply by another such.
  T TakeExponent(T value) {
    if (IsOrdinary(value)) return value;
    const int exponent = std::ilogb(Magnitude(value));
    exponent_ += exponent;
    return TimesPowerOfTwo(value, -exponent);
  }

  T fraction_ = 1;
  int64_t exponent_ = 0;
};

// Takes one determinant by LU decomposition with partial pivoting, overwriting the matrix. Eigen
// reads it by columns, but a transpose has the same determinant. Eigen's own PartialPivLU can be
// neither stopped nor spread over the pool.
template <typename T>
class Factorizer {
 public:
  Factorizer(const CpuKernelContext& ctx, T* matrix, int64_t order)
      : ctx_(ctx), order_(order), matrix_(matrix, order, order) {}

  // Empty if the call was cancelled.
  std::optional<T> Determinant() {
    if (IsBadlyScaled() && !Equilibrate()) return std::nullopt;
    const int64_t width = PanelWidth();
    for (int64_t begin = 0; begin < order_; begin += width) {
      if (ShouldStop()) return std::nullopt;
      const Panel panel = FactorizePanel(begin, std::min(begin + width, order_));
      if (!UpdateTrailingColumns(panel)) return std::nullopt;
    }
    return is_negated_ ? T(0) - product_.Value() : product_.Value();
  }

 private:
  using Real = typename Eigen::NumTraits<T>::Real;

  static constexpr int64_t kWidestPanel = 64;
  // Small enough that Eigen packs the operands of a tile's product on the stack.
  static constexpr int64_t kTile = 128;

  // Columns [begin, end), and the row that was swapped onto the diagonal for each.
  struct Panel {
    int64_t begin;
    int64_t end;
    std::array<int64_t, kWidestPanel> pivot_rows;
  };

  // Wide panels make the update faster, but are themselves factorized on one thread.
  int64_t PanelWidth() const {
    return order_ <= 16 ? order_ : std::clamp<int64_t>(order_ / 128 * 8, 8, kWidestPanel);
  }

  bool IsLarge() const { return order_ > kTile; }
  bool ShouldStop() const { return IsLarge() && CpuKernelUtils::IsCancelled(ctx_); }

  // Whether any element is huge, or a whole row or column is tiny.
  bool IsBadlyScaled() const {
    const auto is_huge = [](T value) { return Magnitude(value) > kMostOrdinary; };
    const auto is_tiny = [](T value) { return Magnitude(value) < kLeastOrdinary; };
    if (std::any_of(matrix_.data(), matrix_.data() + matrix_.size(), is_huge)) return true;
    for (int64_t i = 0; i < order_; ++i) {
      if (!is_tiny(matrix_(i, i))) continue;
      const auto row = matrix_.row(i);
      const auto column = matrix_.col(i);
      if (std::all_of(column.begin(), column.end(), is_tiny)) return true;
      if (std::all_of(row.begin(), row.end(), is_tiny)) return true;
    }
    return false;
  }

  // Returns false if the call was cancelled.
  bool Equilibrate() {
    for (int64_t i = 0; i < order_ && !ShouldStop(); ++i) Normalize(matrix_.col(i));
    for (int64_t i = 0; i < order_ && !ShouldStop(); ++i) Normalize(matrix_.row(i));
    return !ShouldStop();
  }

  // Moves a power of two from a row or column to the product, to bring its largest element near 1.
  template <typename Line>
  void Normalize(Line line) {
    Real least = std::numeric_limits<Real>::max();
    Real most = 0;
    for (const T& value : line) {
      const Real size = Magnitude(value);
      if (size == 0 || !std::isfinite(size)) continue;
      least = std::min(least, size);
      most = std::max(most, size);
    }
    if (most == 0) return;
    // The smallest element must not underflow: the determinant may hang on it.
    const int room = std::max(0, std::ilogb(least) - std::numeric_limits<Real>::min_exponent);
    const int exponent = std::min(std::ilogb(most), room);
    for (T& value : line) value = TimesPowerOfTwo(value, -exponent);
    product_.MultiplyByPowerOfTwo(exponent);
  }

  Panel FactorizePanel(int64_t begin, int64_t end) {
    Panel panel;
    panel.begin = begin;
    panel.end = end;
    auto columns = matrix_.middleCols(begin, end - begin);
    for (int64_t k = begin; k < end; ++k) {
      const int64_t pivot_row = FindPivotRow(k);
      panel.pivot_rows[k - begin] = pivot_row;
      if (pivot_row != k) {
        columns.row(k).swap(columns.row(pivot_row));
        is_negated_ = !is_negated_;
      }
      product_.MultiplyBy(matrix_(k, k));
      Eliminate(k, end);
    }
    return panel;
  }

  int64_t FindPivotRow(int64_t k) const {
    const T* column = matrix_.col(k).data();
    return std::max_element(column + k, column + order_,
                            [](T a, T b) { return Magnitude(a) < Magnitude(b); }) -
           column;
  }

  // Subtracts multiples of row k from those below it, in the columns before `end`.
  void Eliminate(int64_t k, int64_t end) {
    const int64_t below = order_ - k - 1;
    auto factors = matrix_.col(k).tail(below);
    const T pivot = matrix_(k, k);
    if (!IsOrdinary(pivot)) {
      // Eigen's vectorized complex division squares the divisor.
      for (T& factor : factors) factor /= pivot;
    } else if (pivot != T(0)) {
      factors /= pivot;
    }
    for (int64_t j = k + 1; j < end; ++j) matrix_.col(j).tail(below) -= factors * matrix_(k, j);
  }

  // Returns false if the call was cancelled.
  bool UpdateTrailingColumns(const Panel& panel) {
    const int64_t count = order_ - panel.end;
    if (count == 0) return true;
    const auto update = [&](int64_t begin, int64_t end) {
      UpdateColumns(panel, panel.end + begin, end - begin);
    };
    if (IsLarge()) {
      return CpuKernelUtils::ParallelFor(ctx_, count, kTile, std::cref(update)) == KERNEL_STATUS_OK;
    }
    update(0, count);
    return true;
  }

  // Repeats the panel's swaps and eliminations on `count` columns to its right.
  void UpdateColumns(const Panel& panel, int64_t first, int64_t count) {
    const int64_t width = panel.end - panel.begin;
    auto columns = matrix_.middleCols(first, count);
    for (int64_t j = 0; j < count; ++j) {
      for (int64_t i = 0; i < width; ++i) {
        std::swap(columns(panel.begin + i, j), columns(panel.pivot_rows[i], j));
      }
    }
    const auto lower = matrix_.middleCols(panel.begin, width);
    auto upper = columns.middleRows(panel.begin, width);
    lower.middleRows(panel.begin, width)
        .template triangularView<Eigen::UnitLower>()
        .solveInPlace(upper);
    for (int64_t row = panel.end; row < order_; row += kTile) {
      const int64_t rows = std::min(kTile, order_ - row);
      columns.middleRows(row, rows).noalias() -= lower.middleRows(row, rows) * upper;
    }
  }

  const CpuKernelContext& ctx_;
  const int64_t order_;
  Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>> matrix_;
  ScaledProduct<T> product_;
  bool is_negated_ = false;
};

template <typename T>
uint32_t ComputeDeterminants(const CpuKernelContext& ctx) {
  const int64_t batch = ctx.Output(0)->NumElements();
  if (batch == 0) return KERNEL_STATUS_OK;
  const int64_t order = ctx.Input(0)->GetTensorShape()->GetDimSizes().back();
  const int64_t size = order * order;
  const T* x = DataOf<T>(ctx.Input(0));
  T* y = DataOf<T>(ctx.Output(0));

  std::atomic<uint32_t> failure = KERNEL_STATUS_OK;
  const int64_t matrix_cost = size * (32 + order);
  const uint32_t status = ForEachBlock(ctx, batch, matrix_cost, [&](int64_t begin, int64_t end) {
    const std::shared_ptr<void> scratch = opserve::AllocateScratch(ctx, size * sizeof(Wide<T>));
    if (scratch == nullptr) {
      failure = KERNEL_STATUS_INNER_ERROR;
      return;
    }
    auto* const matrix = static_cast<Wide<T>*>(scratch.get());
    for (int64_t i = begin; i < end; ++i) {
      Convert(x + i * size, size, matrix);
      const std::optional<Wide<T>> determinant = Factorizer(ctx, matrix, order).Determinant();
      if (!determinant) {
        failure = KERNEL_STATUS_SHARDER_ERROR;
        return;
      }
      Convert(&*determinant, 1, y + i);
    }
  });
  return failure != KERNEL_STATUS_OK ? failure.load() : status;
}

class MatrixDeterminantKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    return Dispatch(kFloatTypes | kComplexTypes, *ctx.Input(0),
                    [&]<typename T>() { return ComputeDeterminants<T>(ctx); });
  }
};

REGISTER_CPU_KERNEL("MatrixDeterminant", MatrixDeterminantKernel);

}  // namespace
}  // namespace aicpu
