// The tensors of a call that factorizes each matrix of a batch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {

// A tensor's elements as the type that they are computed in. False means that the call was
// cancelled.
class WideElements {
 public:
  WideElements(const CpuKernelContext& ctx, const Tensor* tensor)
      : ctx_(ctx), dtype_(tensor->GetDataType()), data_(tensor->GetData()) {}

  template <typename T>
  bool Load(int64_t first, int64_t count, T* to) const {
    return InPieces<T>(count, [&](const auto* elements, int64_t at, int64_t piece) {
      Convert(elements + first + at, piece, to + at);
    });
  }

  template <typename T>
  bool Store(const T* from, int64_t first, int64_t count) const {
    return InPieces<T>(count, [&](auto* elements, int64_t at, int64_t piece) {
      Convert(from + at, piece, elements + first + at);
    });
  }

 private:
  template <typename T, typename Use>
  bool InPieces(int64_t count, const Use& use) const {
    return ForEachUntilCancelled(ctx_, CeilDiv(count, kBlockCost), kBlockCost, [&](int64_t i) {
      const int64_t at = i * kBlockCost;
      const int64_t piece = std::min(kBlockCost, count - at);
      if constexpr (std::is_same_v<T, float>) {
        if (dtype_ == DT_FLOAT16) return use(static_cast<Float16*>(data_), at, piece);
        if (dtype_ == DT_BF16) return use(static_cast<BFloat16*>(data_), at, piece);
      }
      use(static_cast<T*>(data_), at, piece);
    });
  }

  const CpuKernelContext& ctx_;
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

}  // namespace aicpu
