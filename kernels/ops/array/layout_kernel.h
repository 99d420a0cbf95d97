// What the kernels of the operators that move data share. Their shape functions have already
// checked all values but indices.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cpu_ops_kernel.h"
#include "kernels/loops/dtypes.h"

namespace aicpu::layout {

template <uint32_t (*kCompute)(const CpuKernelContext&)>
class KernelOf final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override { return kCompute(ctx); }
};

inline std::vector<int64_t> DimsOf(const Tensor* tensor) {
  return tensor->GetTensorShape()->GetDimSizes();
}

// REQUIRES: the tensor is int32 or int64.
inline int64_t IntegerAt(const Tensor* tensor, int64_t index) {
  return tensor->GetDataType() == DT_INT32 ? DataOf<int32_t>(tensor)[index]
                                           : DataOf<int64_t>(tensor)[index];
}

inline size_t AxisIndex(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

// The product of dims[begin..end). That of any dims of a tensor fits, even if it is empty.
inline int64_t CountOf(std::span<const int64_t> dims, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= dims[axis];
  return count;
}

}  // namespace aicpu::layout
