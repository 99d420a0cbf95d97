#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/linalg/factorize.h"
#include "kernels/loops/linalg/small_determinants.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Numbers between these can be multiplied and divided a few times, even in float32.
constexpr float kLeastOrdinary = 0x1p-24F;
constexpr float kMostOrdinary = 0x1p24F;

// Zeros, infinities and NaNs count, since scaling does not change them.
template <typename T>
bool IsOrdinary(T value) {
  const auto size = LargestPart(value);
  return (size >= kLeastOrdinary && size <= kMostOrdinary) || size == 0 || !std::isfinite(size);
}

template <typename T>
T TimesPowerOfTwo(T value, int64_t exponent) {
  if constexpr (!std::is_floating_point_v<T>) {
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
    const int exponent = std::ilogb(LargestPart(value));
    exponent_ += exponent;
    return TimesPowerOfTwo(value, -exponent);
  }

  T fraction_ = 1;
  int64_t exponent_ = 0;
};

// Whether any element is huge, or a whole row or column is tiny.
template <typename T>
bool IsBadlyScaled(const MatrixView<T>& matrix) {
  const int64_t order = matrix.rows;
  for (int64_t i = 0; i < order * order; ++i) {
    if (LargestPart(matrix.data[i]) > kMostOrdinary) return true;
  }
  const auto is_tiny = [](T value) { return LargestPart(value) < kLeastOrdinary; };
  for (int64_t i = 0; i < order; ++i) {
    if (!is_tiny(matrix(i, i))) continue;
    for (const MatrixView<T>& lines : {matrix, matrix.Transposed()}) {
      int64_t j = 0;
      while (j < order && is_tiny(lines(i, j))) ++j;
      if (j == order) return true;
    }
  }
  return false;
}

// Divides a row by a power of two, to bring its largest element near 1. Returns the exponent.
template <typename T>
[[gnu::noinline]] int NormalizeRow(const MatrixView<T>& matrix, int64_t row) {
  using Real = decltype(LargestPart(T()));
  Real least = std::numeric_limits<Real>::max();
  Real most = 0;
  for (int64_t j = 0; j < matrix.columns; ++j) {
    const Real size = LargestPart(matrix(row, j));
    if (size == 0 || !std::isfinite(size)) continue;
    least = std::min(least, size);
    most = std::max(most, size);
  }
  if (most == 0) return 0;
  // The smallest element must not underflow: the determinant may hang on it.
  const int room = std::max(0, std::ilogb(least) - std::numeric_limits<Real>::min_exponent);
  const int exponent = std::min(std::ilogb(most), room);
  for (int64_t j = 0; j < matrix.columns; ++j) {
    matrix(row, j) = TimesPowerOfTwo(matrix(row, j), -exponent);
  }
  return exponent;
}

// Whether pivot k of an LU decomposition may be nothing but the rounding error of the terms that
// were subtracted to form it. Scaling a row or a column scales both alike.
template <typename T>
bool IsPivotLost(const MatrixView<T>& lu, int64_t k) {
  constexpr double kEpsilon = std::numeric_limits<decltype(LargestPart(T()))>::epsilon();
  // Errors mostly cancel: without a limit, sound float32 matrices of a high order would be refused.
  const double tolerance = std::min(4 * static_cast<double>(lu.rows) * kEpsilon, 0x1p-18);
  double terms = 0;
  for (int64_t j = 0; j < k; ++j) {
    terms += static_cast<double>(LargestPart(lu(k, j))) * LargestPart(lu(j, k));
  }
  return lu(k, k) == T(0) || (std::isfinite(terms) && LargestPart(lu(k, k)) <= tolerance * terms);
}

// A tensor's elements as the type that they are computed in.
class WideElements {
 public:
  explicit WideElements(const Tensor* tensor)
      : dtype_(tensor->GetDataType()), data_(tensor->GetData()) {}

  template <typename T>
  void Load(int64_t first, int64_t count, T* to) const {
    Visit<T>([&](const auto* elements) { Convert(elements + first, count, to); });
  }

  template <typename T>
  void Store(const T* from, int64_t first, int64_t count) const {
    Visit<T>([&](auto* elements) { Convert(from, count, elements + first); });
  }

 private:
  template <typename T, typename Use>
  void Visit(const Use& use) const {
    if constexpr (std::is_same_v<T, float>) {
      if (dtype_ == DT_FLOAT16) return use(static_cast<Float16*>(data_));
      if (dtype_ == DT_BF16) return use(static_cast<BFloat16*>(data_));
    }
    use(static_cast<T*>(data_));
  }

  DataType dtype_;
  void* data_;
};

enum class MatrixTask { kDeterminant, kInverse, kSolve, kCholesky };

// What is the same for all matrices of a call.
struct MatrixBatch {
  const CpuKernelContext& ctx;
  MatrixTask task;
  bool adjoint;
  int64_t order;
  int64_t columns;  // Of a solution; 0 if the task has none.
  WideElements x;
  WideElements rhs;
  WideElements y;
};

// Works on one matrix after another. Its steps return false if the matrix does not suit the task,
// or the call was cancelled.
template <typename T>
class MatrixWorker {
 public:
  // Returns the first matrix that failed, or `end`.
  static int64_t Run(const MatrixBatch& batch, int64_t begin, int64_t end) {
    const int64_t elements = batch.order * (batch.order + batch.columns);
    const int64_t integer_room = CeilDiv(3 * batch.order + batch.columns, 8) * 8;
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
  using Real = decltype(LargestPart(T()));

  MatrixWorker(const MatrixBatch& batch, int64_t* pivots, T* memory)
      : batch_(batch),
        ctx_(batch.ctx),
        order_(batch.order),
        pivots_(pivots),
        row_exponents_(pivots + order_),
        column_exponents_(pivots + 2 * order_),
        rhs_exponents_(pivots + 3 * order_),
        by_rows_(MatrixView<T>::ByRows(memory, order_, order_)),
        by_columns_(by_rows_.Transposed()),
        solution_(MatrixView<T>::ByRows(memory + order_ * order_, order_, batch.columns)) {}

  bool Do(int64_t index) const {
    if (ShouldStop()) return false;
    batch_.x.Load(index * order_ * order_, order_ * order_, by_rows_.data);
    if (batch_.task == MatrixTask::kDeterminant) return Determinant(index);
    return batch_.task == MatrixTask::kCholesky ? Cholesky(index) : Solve(index);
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
    ScaledProduct<T> product;
    if (IsBadlyScaled(by_rows_)) {
      for (const MatrixView<T>& lines : {by_rows_, by_columns_}) {
        for (int64_t i = 0; i < order_; ++i) {
          if (ShouldStop()) return false;
          product.MultiplyByPowerOfTwo(NormalizeRow(lines, i));
        }
      }
    }
    if (order_ > 0 && !FactorizeLu(ctx_, by_columns_, 0, order_, pivots_)) return false;
    bool is_negated = false;
    for (int64_t i = 0; i < order_; ++i) {
      product.MultiplyBy(by_rows_(i, i));
      is_negated ^= pivots_[i] != i;
    }
    const T determinant = is_negated ? T(0) - product.Value() : product.Value();
    batch_.y.Store(&determinant, index, 1);
    return true;
  }

  bool Cholesky(int64_t index) const {
    if (!FactorizeCholesky(ctx_, by_rows_)) return false;
    for (int64_t i = 0; i + 1 < order_; ++i) std::fill_n(&by_rows_(i, i + 1), order_ - i - 1, T(0));
    batch_.y.Store(by_rows_.data, index * order_ * order_, order_ * order_);
    return true;
  }

  bool Solve(int64_t index) const {
    // Read by columns, the memory already holds the transpose.
    if (batch_.adjoint) {
      for (int64_t i = 0; i < order_ * order_; ++i)
        by_rows_.data[i] = ConjugateOf(by_rows_.data[i]);
    } else {
      for (int64_t i = 0; i < order_; ++i) {
        for (int64_t j = 0; j < i; ++j) std::swap(by_rows_(i, j), by_rows_(j, i));
      }
    }

    const int64_t size = order_ * batch_.columns;
    if (batch_.task == MatrixTask::kSolve) {
      batch_.rhs.Load(index * size, size, solution_.data);
    } else {
      std::fill_n(solution_.data, size, T(0));
      for (int64_t i = 0; i < order_; ++i) solution_(i, i) = 1;
    }
    const bool is_scaled =
        IsBadlyScaled(by_rows_) || std::any_of(solution_.data, solution_.data + size, [](T value) {
          return LargestPart(value) > std::numeric_limits<Real>::max() / kMostOrdinary;
        });
    if (is_scaled && !ScaleSystem()) return false;
    if (!FactorizeLu(ctx_, by_columns_, 0, order_, pivots_)) return false;
    for (int64_t i = 0; i < order_; ++i) {
      if (IsPivotLost(by_columns_, i)) return false;
    }
    if (!Substitute()) return false;
    for (int64_t i = 0; is_scaled && i < order_; ++i) {
      if (ShouldStop()) return false;
      for (int64_t j = 0; j < batch_.columns; ++j) {
        solution_(i, j) =
            TimesPowerOfTwo(solution_(i, j), rhs_exponents_[j] - column_exponents_[i]);
      }
    }
    batch_.y.Store(solution_.data, index * size, size);
    return true;
  }

  // Scales the matrix's rows and columns, and the right-hand sides, so that elimination has room.
  bool ScaleSystem() const {
    for (int64_t i = 0; i < 2 * order_; ++i) {
      if (ShouldStop()) return false;
      if (i < order_) {
        row_exponents_[i] = NormalizeRow(by_columns_, i);
      } else {
        column_exponents_[i - order_] = NormalizeRow(by_rows_, i - order_);
      }
    }
    constexpr int64_t kHighest = std::numeric_limits<Real>::max_exponent - 32;
    for (int64_t j = 0; j < batch_.columns; ++j) {
      if (ShouldStop()) return false;
      int64_t top = INT16_MIN;
      for (int64_t i = 0; i < order_; ++i) {
        const Real size = LargestPart(solution_(i, j));
        if (size == 0 || !std::isfinite(size)) continue;
        top = std::max(top, std::ilogb(size) - row_exponents_[i]);
      }
      // No further down than needed, which could lose the small elements.
      rhs_exponents_[j] = top - std::clamp<int64_t>(top, 0, kHighest);
      for (int64_t i = 0; i < order_; ++i) {
        solution_(i, j) = TimesPowerOfTwo(solution_(i, j), -row_exponents_[i] - rhs_exponents_[j]);
      }
    }
    return true;
  }

  bool Substitute() const {
    const auto substitute = [&](int64_t begin, int64_t end) {
      const MatrixView<T> part = solution_.Columns(begin, end - begin);
      for (int64_t i = 0; i < order_; ++i) {
        if (pivots_[i] == i) continue;
        std::swap_ranges(&part(i, 0), &part(i, 0) + part.columns, &part(pivots_[i], 0));
      }
      return SolveTriangle(ctx_, Triangle::kUnitLower, by_columns_, part) &&
             SolveTriangle(ctx_, Triangle::kUpper, by_columns_, part);
    };
    const int64_t width = std::max<int64_t>(192, ItemsPerBlock(order_ * order_));
    if (batch_.columns <= width) return substitute(0, batch_.columns);
    // A part fails only if the call is cancelled, which ParallelFor reports too.
    return CpuKernelUtils::ParallelFor(ctx_, batch_.columns, width, substitute) == KERNEL_STATUS_OK;
  }

  const MatrixBatch& batch_;
  const CpuKernelContext& ctx_;
  const int64_t order_;
  int64_t* const pivots_;
  int64_t* const row_exponents_;  // These three are the powers of two that ScaleSystem took out.
  int64_t* const column_exponents_;
  int64_t* const rhs_exponents_;
  const MatrixView<T> by_rows_;
  const MatrixView<T> by_columns_;
  const MatrixView<T> solution_;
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
                       ? "not positive definite; use matrices whose eigenvalues are all above 0"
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
                             .x = WideElements(x),
                             .rhs = WideElements(ctx.Input(ctx.GetInputsSize() - 1)),
                             .y = WideElements(y)};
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
