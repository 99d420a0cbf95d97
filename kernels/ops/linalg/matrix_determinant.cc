#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <atomic>
#include <cmath>
#include <complex>
#include <cstdint>
#include <memory>
#include <optional>

#include "cpu_ops_kernel.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/convert.h"
#include "kernels/loops/dtypes.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// A product that keeps its binary exponent apart, so that only the result can overflow.
template <typename T>
class ScaledProduct {
 public:
  void MultiplyBy(T factor) { fraction_ = TakeExponent(fraction_ * TakeExponent(factor)); }

  T Value() const { return exponent_ == 0 ? fraction_ : Scale(fraction_, exponent_); }

 private:
  static T Scale(T value, int64_t exponent) {
    if constexpr (Eigen::NumTraits<T>::IsComplex) {
      return {std::scalbln(value.real(), exponent), std::scalbln(value.imag(), exponent)};
    } else {
      return std::scalbln(value, exponent);
    }
  }

  // Leaves a number that is safe to multiply by another such.
  T TakeExponent(T value) {
    const auto size = std::max(std::abs(std::real(value)), std::abs(std::imag(value)));
    if ((size > 0x1p-32 && size < 0x1p32) || size == 0 || !std::isfinite(size)) return value;
    const int exponent = std::ilogb(size);
    exponent_ += exponent;
    return Scale(value, -exponent);
  }

  T fraction_ = 1;
  int64_t exponent_ = 0;
};

// Takes determinants by LU decomposition with partial pivoting, in memory that it is lent.
template <typename T>
class Factorizer {
 public:
  Factorizer(T* memory, int64_t order) : matrix_(memory, order, order) {}

  // Of the matrix that is now in the memory, which this overwrites. Eigen reads it by columns, but
  // a transpose has the same determinant.
  T Determinant() {
    if (matrix_.size() == 0) return 1;
    if (lu_) {
      lu_->compute(matrix_);
    } else {
      lu_.emplace(matrix_);
    }
    ScaledProduct<T> product;
    for (const T& pivot : matrix_.diagonal()) product.MultiplyBy(pivot);
    return IsPermutationOdd() ? T(0) - product.Value() : product.Value();
  }

 private:
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

  // Eigen's own way allocates memory for each matrix.
  bool IsPermutationOdd() const {
    const auto& rows = lu_->permutationP().indices();
    bool is_odd = false;
    for (Eigen::Index i = 0; i < rows.size(); ++i) {
      for (Eigen::Index j = 0; j < i; ++j) is_odd ^= rows[j] > rows[i];
    }
    return is_odd;
  }

  Eigen::Map<Matrix> matrix_;
  // Works in place, and factorizes when it is constructed.
  std::optional<Eigen::PartialPivLU<Eigen::Ref<Matrix>>> lu_;
};

template <typename T>
uint32_t ComputeDeterminants(const CpuKernelContext& ctx) {
  const int64_t batch = ctx.Output(0)->NumElements();
  if (batch == 0) return KERNEL_STATUS_OK;
  const int64_t order = ctx.Input(0)->GetTensorShape()->GetDimSizes().back();
  const int64_t size = order * order;
  const T* x = DataOf<T>(ctx.Input(0));
  T* y = DataOf<T>(ctx.Output(0));

  std::atomic<bool> is_out_of_memory = false;
  const int64_t matrix_cost = size * (32 + order);
  const uint32_t status = ForEachBlock(ctx, batch, matrix_cost, [&](int64_t begin, int64_t end) {
    const std::shared_ptr<void> scratch = opserve::AllocateScratch(ctx, size * sizeof(Wide<T>));
    if (scratch == nullptr) {
      is_out_of_memory = true;
      return;
    }
    auto* const matrix = static_cast<Wide<T>*>(scratch.get());
    Factorizer<Wide<T>> factorizer(matrix, order);
    for (int64_t i = begin; i < end; ++i) {
      Convert(x + i * size, size, matrix);
      const Wide<T> determinant = factorizer.Determinant();
      Convert(&determinant, 1, y + i);
    }
  });
  return is_out_of_memory ? uint32_t{KERNEL_STATUS_INNER_ERROR} : status;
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
