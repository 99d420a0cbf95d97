#include "kernels/ops/linalg/careful_elimination.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <limits>
#include <memory>
#include <numeric>
#include <type_traits>
#include <vector>

#include "kernels/loops/linalg/balance.h"
#include "kernels/loops/linalg/conditioning.h"
#include "kernels/loops/linalg/factorize.h"
#include "kernels/loops/roomy.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Above this, long double would be too slow: it has no vectors.
constexpr int64_t kMostLongDoubleOrder = 64;

// Elements of type T are eliminated as Precise.
template <typename T, typename Precise>
class CarefulElimination {
 public:
  CarefulElimination(const MatrixBatch& batch, int64_t index)
      : batch_(batch), ctx_(batch.ctx), order_(batch.order), index_(index) {}

  bool Run() {
    line_ = Take<T>(std::max(order_, batch_.columns));
    pivots_ = Take<int64_t>((3 + kBalanceWorkPerRow) * order_);
    lu_ = TakeMatrix<Precise>(order_).Transposed();
    if (lacks_memory_) return false;
    row_exponents_ = pivots_ + order_;
    column_exponents_ = pivots_ + 2 * order_;
    matches_ = pivots_ + 3 * order_;
    std::fill_n(row_exponents_, 2 * order_, 0);
    std::iota(matches_, matches_ + order_, 0);
    if (!Load(batch_.x, lu_.Transposed())) return false;
    const bool is_finite = is_finite_;
    if (batch_.task == MatrixTask::kDeterminant) {
      // That of the transpose is the same.
      if (is_finite && !Balance()) return !lacks_memory_ && StoreDeterminant(0);
      return FactorizeLu(ctx_, lu_, 0, order_, pivots_) && StoreDeterminant(Determinant());
    }
    return ArrangeByColumns(ctx_, lu_.Transposed(), batch_.adjoint) && (!is_finite || Balance()) &&
           Solve(is_finite);
  }

 private:
  using Real = RealOf<Precise>;

  // Without more digits, elimination's own errors make a singular matrix look better than it is.
  static constexpr Real kMostCondition =
      (std::is_same_v<T, Precise> ? 0x1p-5 : 1) / std::numeric_limits<RealOf<T>>::epsilon();

  template <typename Element>
  Element* Take(int64_t count) {
    scratch_.push_back(opserve::AllocateScratch(ctx_, count * sizeof(Element)));
    lacks_memory_ |= scratch_.back() == nullptr;
    return static_cast<Element*>(scratch_.back().get());
  }

  template <typename Element>
  MatrixView<Element> TakeMatrix(int64_t columns) {
    return MatrixView<Element>::ByRows(Take<Element>(order_ * columns), order_, columns);
  }

  template <typename Work>
  bool ForEachLine(const Work& work) const {
    return ForEachUntilCancelled(ctx_, order_, 8 * std::max(order_, batch_.columns), work);
  }

  bool Load(const WideElements& from, const MatrixView<Precise>& to) {
    return ForEachLine([&](int64_t i) {
      from.Load((index_ * order_ + i) * to.columns, to.columns, line_);
      for (int64_t j = 0; j < to.columns; ++j) {
        is_finite_ &= IsFiniteElement(line_[j]);
        to(i, j) = static_cast<Precise>(line_[j]);
      }
    });
  }

  bool Balance() {
    const MatrixView<int16_t> exponents = TakeMatrix<int16_t>(order_);
    const auto measure = [&](int64_t j) {
      for (int64_t i = 0; i < order_; ++i) {
        const Real size = LargestPart(lu_(i, j));
        if (size == 0) ++zero_count_;
        exponents(j, i) = size == 0 ? kExponentOfZero : static_cast<int16_t>(std::ilogb(size));
      }
    };
    const auto scale = [&](int64_t j) {
      for (int64_t i = 0; i < order_; ++i) {
        lu_(i, j) = TimesPowerOfTwo(lu_(i, j), -row_exponents_[i] - column_exponents_[j]);
      }
    };
    // `exponents` is the transpose.
    return !lacks_memory_ && ForEachLine(measure) &&
           FindBalance(ctx_, exponents, column_exponents_, row_exponents_, matches_) &&
           ForEachLine(scale);
  }

  Precise Determinant() const {
    ScaledProduct<Precise> product;
    for (int64_t i = 0; i < order_; ++i) {
      product.MultiplyBy(pivots_[i] == i ? lu_(i, i) : -lu_(i, i));
      product.MultiplyByPowerOfTwo(row_exponents_[i] + column_exponents_[i]);
    }
    return product.Value() + Precise(0);
  }

  bool StoreDeterminant(Precise value) const {
    const auto determinant = static_cast<T>(value);
    return batch_.y.Store(&determinant, index_, 1);
  }

  // Pivots stay on the elements that Balance matched unless others are this much larger. Scaling
  // then changes no rounding, and the zeros of an inverse stay zeros. That costs digits, so without
  // spare ones it is high only where there are enough zeros for a matrix of triangular blocks.
  Real PivotThreshold() const {
    return !std::is_same_v<T, Precise> || zero_count_ >= order_ - 1 ? 16 : 2;
  }

  // A matrix with an infinity or NaN has no condition number to judge.
  bool Solve(bool is_finite) {
    const MatrixView<float> magnitudes = TakeMatrix<float>(order_).Transposed();
    const MatrixView<Precise> inverse = TakeMatrix<Precise>(order_);
    auto* const work = Take<Real>(2 * order_);
    const auto measure = [&](int64_t j) {
      for (int64_t i = 0; i < order_; ++i) {
        magnitudes(i, j) = static_cast<float>(LargestPart(lu_(i, j)));
      }
    };
    int64_t* const swaps = matches_ + order_;
    const auto find_swap = [&](int64_t i) {
      swaps[i] = std::find(matches_ + i, matches_ + order_, i) - matches_;
      std::swap(matches_[i], matches_[swaps[i]]);
    };
    const auto substitute = [&](const MatrixView<Precise>& rhs) {
      return SwapPivotRows(ctx_, rhs, swaps, 0, order_) && Substitute(ctx_, lu_, pivots_, rhs);
    };
    if (lacks_memory_ || !ForEachLine(measure) || !ForEachLine(find_swap) ||
        !SwapPivotRows(ctx_, lu_, swaps, 0, order_) ||
        !FactorizeLu(ctx_, lu_, 0, order_, pivots_, PivotThreshold())) {
      return false;
    }
    for (int64_t i = 0; i < order_; ++i) {
      if (lu_(i, i) == Precise(0)) return false;
    }
    if (!SetToIdentity(ctx_, inverse) || !substitute(inverse) ||
        (is_finite && !IsConditionBelow(ctx_, magnitudes, inverse, kMostCondition, work))) {
      return false;
    }
    if (batch_.task == MatrixTask::kInverse) {
      return Store(inverse, [&](int64_t j) { return -row_exponents_[j]; });
    }
    const MatrixView<Precise> solution = TakeMatrix<Precise>(batch_.columns);
    auto* const exponents = Take<int64_t>(batch_.columns);
    return !lacks_memory_ && Load(batch_.rhs, solution) && ScaleRhs(solution, exponents) &&
           substitute(solution) && Store(solution, [&](int64_t j) { return exponents[j]; });
  }

  // Scales rows as the matrix's, and takes a power of two out of each column to give it room.
  bool ScaleRhs(const MatrixView<Precise>& rhs, int64_t* exponents) const {
    // Far above 1, so that a column's small elements are kept too.
    constexpr int64_t kTop = std::numeric_limits<Real>::max_exponent / 2;
    std::fill_n(exponents, rhs.columns, INT32_MIN);
    const auto measure = [&](int64_t i) {
      for (int64_t j = 0; j < rhs.columns; ++j) {
        const Real size = LargestPart(rhs(i, j));
        if (size == 0 || !std::isfinite(size)) continue;
        exponents[j] = std::max(exponents[j], std::ilogb(size) - row_exponents_[i] - kTop);
      }
    };
    const auto scale = [&](int64_t i) {
      for (int64_t j = 0; j < rhs.columns; ++j) {
        rhs(i, j) = TimesPowerOfTwo(rhs(i, j), -row_exponents_[i] - exponents[j]);
      }
    };
    return ForEachLine(measure) && ForEachLine(scale);
  }

  template <typename ExponentOf>
  bool Store(const MatrixView<Precise>& solution, const ExponentOf& exponent_of) const {
    return ForEachLine([&](int64_t i) {
      for (int64_t j = 0; j < solution.columns; ++j) {
        line_[j] =
            static_cast<T>(TimesPowerOfTwo(solution(i, j), exponent_of(j) - column_exponents_[i]));
      }
      batch_.y.Store(line_, (index_ * order_ + i) * solution.columns, solution.columns);
    });
  }

  const MatrixBatch& batch_;
  const CpuKernelContext& ctx_;
  const int64_t order_;
  const int64_t index_;
  std::vector<std::shared_ptr<void>> scratch_;
  bool lacks_memory_ = false;
  bool is_finite_ = true;  // Of all that was loaded.
  int64_t zero_count_ = 0;
  T* line_ = nullptr;
  int64_t* pivots_ = nullptr;
  int64_t* row_exponents_ = nullptr;  // These two are the powers of two that Balance took out.
  int64_t* column_exponents_ = nullptr;
  int64_t* matches_ = nullptr;   // For each row, the column that it is matched with.
  MatrixView<Precise> lu_ = {};  // By columns.
};

template <typename T>
bool EliminateCarefullyAs(const MatrixBatch& batch, int64_t index) {
  if constexpr (std::is_same_v<RealOf<T>, double>) {
    if (batch.order > kMostLongDoubleOrder) return CarefulElimination<T, T>(batch, index).Run();
  }
  return CarefulElimination<T, Roomy<T>>(batch, index).Run();
}

}  // namespace

bool EliminateCarefully(const MatrixBatch& batch, int64_t index) {
  switch (batch.ctx.Input(0)->GetDataType()) {
    case DT_COMPLEX128:
      return EliminateCarefullyAs<std::complex<double>>(batch, index);
    case DT_COMPLEX64:
      return EliminateCarefullyAs<std::complex<float>>(batch, index);
    case DT_DOUBLE:
      return EliminateCarefullyAs<double>(batch, index);
    default:
      return EliminateCarefullyAs<float>(batch, index);
  }
}

}  // namespace aicpu
