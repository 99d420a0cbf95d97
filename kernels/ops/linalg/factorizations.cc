// Matrices are eliminated in their own type, unscaled. Cheap checks before and after send those
// that are badly scaled or near to singular to EliminateCarefully, which alone refuses a solution.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/linalg/conditioning.h"
#include "kernels/loops/linalg/factorize.h"
#include "kernels/loops/linalg/small_determinants.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/roomy.h"
#include "kernels/loops/scaled_product.h"
#include "kernels/ops/linalg/careful_elimination.h"
#include "kernels/ops/linalg/matrix_batch.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Whether an element other than 0 has a size outside [least, most]. Also true once cancelled.
template <typename T>
bool HasSizeOutside(const CpuKernelContext& ctx, const MatrixView<T>& matrix, RealOf<T> least,
                    RealOf<T> most) {
  const int64_t count = matrix.rows * matrix.columns;
  int found = 0;
  const auto search = [&](int64_t piece) {
    int is_outside = 0;
    for (int64_t i = piece * kBlockCost; i < std::min((piece + 1) * kBlockCost, count); ++i) {
      const RealOf<T> size = LargestPart(matrix.data[i]);
      is_outside |= (size > most) | ((size < least) & (size > 0));
    }
    found |= is_outside;
  };
  return !ForEachUntilCancelled(ctx, CeilDiv(count, kBlockCost), kBlockCost, search) || found != 0;
}

// Whether any element is huge, or a whole row or column is tiny. Also true once cancelled.
template <typename T>
bool IsBadlyScaled(const CpuKernelContext& ctx, const MatrixView<T>& matrix) {
  if (HasSizeOutside(ctx, matrix, 0, kMostOrdinary)) return true;
  const int64_t order = matrix.rows;
  const auto is_tiny = [](T value) { return LargestPart(value) < kLeastOrdinary; };
  bool has_tiny_line = false;
  const auto search = [&](int64_t i) {
    if (has_tiny_line || !is_tiny(matrix(i, i))) return;
    for (const MatrixView<T>& lines : {matrix, matrix.Transposed()}) {
      int64_t j = 0;
      while (j < order && is_tiny(lines(i, j))) ++j;
      has_tiny_line |= j == order;
    }
  };
  return !ForEachUntilCancelled(ctx, order, order, search) || has_tiny_line;
}

// Works on one matrix after another. Its steps return false if the matrix does not suit the task,
// or the call was cancelled.
template <typename T>
class MatrixWorker {
 public:
  // Returns the first matrix that failed, or `end`.
  static int64_t Run(const MatrixBatch& batch, int64_t begin, int64_t end) {
    const int64_t elements = batch.order * (batch.order + batch.columns + kVectors);
    const int64_t integer_room = CeilDiv(batch.order, 8) * 8;
    const std::shared_ptr<void> scratch =
        opserve::AllocateScratch(batch.ctx, integer_room * sizeof(int64_t) + elements * sizeof(T));
    if (scratch == nullptr) return begin;
    auto* pivots = static_cast<int64_t*>(scratch.get());
    const MatrixWorker worker(batch, pivots, reinterpret_cast<T*>(pivots + integer_room));
    if constexpr (std::is_floating_point_v<T>) {
      if (batch.task == MatrixTask::kDeterminant && batch.order > 0 &&
          batch.order <= kMostSmallOrder) {
        return worker.DoSmallDeterminants(begin, end);
      }
    }
    while (begin < end && worker.Do(begin)) ++begin;
    return begin;
  }

 private:
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;

  static constexpr int64_t kVectors = 4;
  // A sum of products that is below this may have lost digits to underflow.
  static constexpr Real kLeastSafe = Limits::min() * kMostOrdinary;
  // The rounding errors of a singular matrix grow by about 1 / epsilon, or more.
  static constexpr Real kMostGrowth = 0x1p-5F / Limits::epsilon();

  // Rows or columns that differ more in size can mislead the choice of pivots.
  static constexpr Real kMostSpread = 32;

  MatrixWorker(const MatrixBatch& batch, int64_t* pivots, T* memory)
      : batch_(batch),
        ctx_(batch.ctx),
        order_(batch.order),
        pivots_(pivots),
        by_rows_(MatrixView<T>::ByRows(memory, order_, order_)),
        by_columns_(by_rows_.Transposed()),
        solution_(MatrixView<T>::ByRows(memory + order_ * order_, order_, batch.columns)),
        probe_(solution_.data + order_ * batch.columns),
        probe_solution_(probe_ + order_),
        line_(probe_ + 2 * order_),
        sizes_(reinterpret_cast<Real*>(probe_ + 3 * order_)) {}

  bool Do(int64_t index) const {
    if (ShouldStop() || !Load(index)) return false;
    if (batch_.task == MatrixTask::kDeterminant) return Determinant(index);
    return batch_.task == MatrixTask::kCholesky ? Cholesky(index) : Solve(index);
  }

  bool Load(int64_t index) const {
    return batch_.x.Load(index * order_ * order_, order_ * order_, by_rows_.data);
  }

  template <typename Work>
  bool ForEachLine(const Work& work) const {
    return ForEachUntilCancelled(ctx_, order_, order_, work);
  }

  bool DoCarefully(int64_t index) const {
    return !ShouldStop() && EliminateCarefully(batch_, index);
  }

  int64_t DoSmallDeterminants(int64_t begin, int64_t end) const {
    constexpr int64_t kRoom = 16 * kMostSmallOrder * kMostSmallOrder;
    const int64_t size = order_ * order_;
    T matrices[kRoom];
    T results[kRoom];
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min(kRoom / size / 16 * 16, end - begin);
      batch_.x.Load(begin * size, count * size, matrices);
      SmallDeterminants(matrices, order_, count, results);
      batch_.y.Store(results, begin, count);
      for (int64_t i = 0; i < count; ++i) {
        if (std::isnan(results[i]) && !Do(begin + i)) return begin + i;
      }
    }
    return end;
  }

  bool ShouldStop() const { return order_ > 32 && CpuKernelUtils::IsCancelled(ctx_); }

  // Factorizes the transpose, which has the same determinant.
  bool Determinant(int64_t index) const {
    if (IsBadlyScaled(ctx_, by_rows_)) return DoCarefully(index);
    if (order_ > 0 && !FactorizeLu(ctx_, by_columns_, 0, order_, pivots_)) return false;
    ScaledProduct<T> product;
    bool is_negated = false;
    bool has_tiny_pivot = false;
    for (int64_t i = 0; i < order_; ++i) {
      product.MultiplyBy(by_rows_(i, i));
      is_negated ^= pivots_[i] != i;
      has_tiny_pivot |= LargestPart(by_rows_(i, i)) < kLeastSafe;
    }
    // Without tiny elements, such a pivot comes of cancellation, not of underflow.
    if (has_tiny_pivot &&
        (!Load(index) || HasSizeOutside(ctx_, by_rows_, kLeastOrdinary, kMostOrdinary))) {
      return DoCarefully(index);
    }
    const T determinant = is_negated ? T(0) - product.Value() : product.Value();
    return batch_.y.Store(&determinant, index, 1);
  }

  bool Cholesky(int64_t index) const {
    // A tiny row and its column are scaled up, so that their products do not underflow.
    int64_t* const exponents = pivots_;
    bool is_scaled = false;
    bool is_finite = true;
    for (int64_t i = 0; i < order_; ++i) {
      sizes_[i] = std::real(by_rows_(i, i));
      is_finite &= std::isfinite(sizes_[i]);
      exponents[i] = 0;
      if (!(sizes_[i] > 0 && sizes_[i] < kLeastSafe)) continue;
      exponents[i] = -std::ilogb(sizes_[i]) / 2;
      sizes_[i] = TimesPowerOfTwo(sizes_[i], 2 * exponents[i]);
      is_scaled = true;
    }
    const auto scale = [&](int64_t i) {
      for (int64_t j = 0; j <= i; ++j) {
        by_rows_(i, j) = TimesPowerOfTwo(by_rows_(i, j), exponents[i] + exponents[j]);
      }
    };
    const auto finish = [&](int64_t i) {
      for (int64_t j = 0; is_scaled && j <= i; ++j) {
        by_rows_(i, j) = TimesPowerOfTwo(by_rows_(i, j), -exponents[i]);
      }
      std::fill_n(&by_rows_(i, i) + 1, order_ - i - 1, T(0));
    };
    return (!is_scaled || ForEachLine(scale)) && FactorizeCholesky(ctx_, by_rows_) &&
           (!is_finite || IsClearlyDefinite(ctx_, by_rows_, sizes_, probe_)) &&
           ForEachLine(finish) &&
           batch_.y.Store(by_rows_.data, index * order_ * order_, order_ * order_);
  }

  bool Solve(int64_t index) const {
    const int64_t size = order_ * batch_.columns;
    if (!ArrangeByColumns(ctx_, by_rows_, batch_.adjoint)) return false;
    if (batch_.task == MatrixTask::kInverse) {
      if (!SetToIdentity(ctx_, solution_)) return false;
    } else if (!batch_.rhs.Load(index * size, size, solution_.data) ||
               HasSizeOutside(ctx_, solution_, kLeastSafe, std::sqrt(Limits::max()))) {
      return DoCarefully(index);
    }
    const Real spread = SpreadOfRows();
    if (std::isnan(spread) || !FactorizeLu(ctx_, by_columns_, 0, order_, pivots_) ||
        !AreFactorsSound(index, spread)) {
      return DoCarefully(index);
    }
    return Substitute(ctx_, by_columns_, pivots_, solution_) &&
           batch_.y.Store(solution_.data, index * size, size);
  }

  // The largest of `sizes_` over the smallest; NaN if one is tiny or huge.
  Real SpreadOfSizes() const {
    bool is_ordinary = true;
    Real least = Limits::max();
    Real most = 0;
    for (int64_t i = 0; i < order_; ++i) {
      is_ordinary &= sizes_[i] >= kLeastOrdinary;
      least = std::min(least, sizes_[i]);
      most = std::max(most, sizes_[i]);
    }
    is_ordinary &= most <= kMostOrdinary * static_cast<Real>(order_);
    return is_ordinary ? most / least : Limits::quiet_NaN();
  }

  void AddToSizes(const T* __restrict line) const {
    Real* __restrict const sizes = sizes_;
    for (int64_t i = 0, count = order_; i < count; ++i) sizes[i] += SumOfParts(line[i]);
  }

  Real SpreadOfRows() const {
    std::fill_n(sizes_, order_, 0);
    const auto add = [&](int64_t j) { AddToSizes(by_columns_.data + j * order_); };
    return ForEachLine(add) ? SpreadOfSizes() : Limits::quiet_NaN();
  }

  // From the input, since the factors have taken the matrix's place.
  Real SpreadOfColumns(int64_t index) const {
    std::fill_n(sizes_, order_, 0);
    const auto add = [&](int64_t i) {
      batch_.x.Load((index * order_ + i) * order_, order_, line_);
      if (!batch_.adjoint) return AddToSizes(line_);
      sizes_[i] = std::transform_reduce(line_, line_ + order_, Real{0}, std::plus<>(),
                                        [](T value) { return SumOfParts(value); });
    };
    return ForEachLine(add) ? SpreadOfSizes() : Limits::quiet_NaN();
  }

  // Each test is slower than the one before.
  bool AreFactorsSound(int64_t index, Real row_spread) const {
    const ErrorGrowth<T> growth(ctx_, by_columns_, sizes_);
    const Real bound = order_ <= Limits::digits ? growth.Bound() : Limits::infinity();
    // Better pivots would gain little on this.
    const bool has_even_rows = row_spread <= kMostSpread;
    const Real slight =
        std::min(kMostGrowth, static_cast<Real>(has_even_rows ? 16 * order_ * order_ : 4 * order_));
    if (bound <= slight) return true;
    const auto is_even = [&] { return has_even_rows && SpreadOfColumns(index) <= kMostSpread; };
    if (bound <= kMostGrowth && is_even()) return true;
    const Real estimate = growth.Estimate(probe_, probe_solution_);
    if (estimate <= slight) return true;
    if (!std::isfinite(estimate) || !is_even()) return false;
    // Large random matrices pass the limit of float32, but most of their errors cancel.
    return estimate <= kMostGrowth ||
           (std::is_same_v<Real, float> && order_ > 64 &&
            ErrorOfProbe(index) <= std::min(estimate / 16, kMostGrowth / 2));
  }

  // What a step of iterative refinement would add to the probe's solution. For a singular matrix,
  // that is about as large as the solution itself.
  Real ErrorOfProbe(int64_t index) const {
    using Precise = Roomy<T>;
    const std::shared_ptr<void> scratch = opserve::AllocateScratch(ctx_, order_ * sizeof(Precise));
    if (scratch == nullptr) return Limits::infinity();
    auto* const residual = static_cast<Precise*>(scratch.get());
    for (int64_t i = order_ - 1; i >= 0; --i) std::swap(probe_[i], probe_[pivots_[i]]);
    std::copy_n(probe_, order_, residual);
    const auto times = [](T a, T b) { return PlainProduct(ToRoomy(a), ToRoomy(b)); };
    const bool is_complete = ForEachLine([&](int64_t i) {
      batch_.x.Load((index * order_ + i) * order_, order_, line_);
      if (batch_.adjoint) {
        const T factor = probe_solution_[i];
        for (int64_t j = 0; j < order_; ++j) residual[j] -= times(ConjugateOf(line_[j]), factor);
      } else {
        residual[i] -= std::transform_reduce(line_, line_ + order_, probe_solution_, Precise(0),
                                             std::plus<>(), times);
      }
    });
    std::transform(residual, residual + order_, probe_, FromRoomy<T>);
    return is_complete && Substitute(ctx_, by_columns_, pivots_, AsColumn(probe_, order_))
               ? LargestSize(probe_, order_)
               : Limits::infinity();
  }

  const MatrixBatch& batch_;
  const CpuKernelContext& ctx_;
  const int64_t order_;
  int64_t* const pivots_;
  const MatrixView<T> by_rows_;
  const MatrixView<T> by_columns_;
  const MatrixView<T> solution_;
  T* const probe_;  // These are the kVectors, each as long as a row.
  T* const probe_solution_;
  T* const line_;
  Real* const sizes_;
};

auto MatrixWorkerFor(DataType dtype) {
  if (dtype == DT_COMPLEX128) return &MatrixWorker<std::complex<double>>::Run;
  if (dtype == DT_COMPLEX64) return &MatrixWorker<std::complex<float>>::Run;
  return dtype == DT_DOUBLE ? &MatrixWorker<double>::Run : &MatrixWorker<float>::Run;
}

uint32_t RefuseMatrix(MatrixTask task, const std::vector<int64_t>& dims, int64_t index) {
  const std::string position = SubscriptOf(index, std::span(dims).first(dims.size() - 2));
  KERNEL_LOG_ERROR("%s%s (batch index %d) is %s", task == MatrixTask::kSolve ? "matrix" : "x",
                   position, index,
                   task == MatrixTask::kCholesky
                       ? "not positive definite, or within rounding of it; use matrices whose "
                         "eigenvalues are all clearly above 0"
                       : "singular, or within rounding of it; use invertible matrices");
  return KERNEL_STATUS_PARAM_INVALID;
}

uint32_t ComputeForEachMatrix(const CpuKernelContext& ctx, MatrixTask task) {
  const Tensor* x = ctx.Input(0);
  const Tensor* y = ctx.Output(0);
  if (y->NumElements() == 0) return KERNEL_STATUS_OK;
  const std::vector<int64_t> dims = DimsOf(x);
  const int64_t order = dims.back();
  const int64_t count = order == 0 ? y->NumElements() : x->NumElements() / (order * order);
  const bool solves = task == MatrixTask::kInverse || task == MatrixTask::kSolve;
  const MatrixBatch batch = {.ctx = ctx,
                             .task = task,
                             .adjoint = solves && ctx.GetAttr("adjoint")->GetBool(),
                             .order = order,
                             .columns = solves ? y->NumElements() / count / order : 0,
                             .x = WideElements(ctx, x),
                             .rhs = WideElements(ctx, ctx.Input(ctx.GetInputsSize() - 1)),
                             .y = WideElements(ctx, y)};
  const auto run = MatrixWorkerFor(x->GetDataType());

  std::atomic<int64_t> first_failure = count;
  const bool is_vectorized = task == MatrixTask::kDeterminant && order <= kMostSmallOrder;
  const int64_t matrix_cost = order * (order + batch.columns) * ((is_vectorized ? 1 : 32) + order);
  const uint32_t status = ForEachBlock(ctx, count, matrix_cost, [&](int64_t begin, int64_t end) {
    if (first_failure < begin) return;
    const int64_t failure = run(batch, begin, end);
    if (failure != end) KeepEarliest(first_failure, failure);
  });
  // A cancellation or a lack of memory shows in the status, so any other failure is the matrix's.
  if (status != KERNEL_STATUS_OK || first_failure == count) return status;
  return RefuseMatrix(task, dims, first_failure);
}

REGISTER_CPU_KERNEL("MatrixDeterminant", KernelOf<ComputeForEachMatrix, MatrixTask::kDeterminant>);
REGISTER_CPU_KERNEL("MatrixInverse", KernelOf<ComputeForEachMatrix, MatrixTask::kInverse>);
REGISTER_CPU_KERNEL("MatrixSolve", KernelOf<ComputeForEachMatrix, MatrixTask::kSolve>);
REGISTER_CPU_KERNEL("Cholesky", KernelOf<ComputeForEachMatrix, MatrixTask::kCholesky>);

}  // namespace
}  // namespace aicpu
