// Reading a kernel's dims, axes and indices. Shape functions have checked all but the indices.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kernels/loops/dtypes.h"

namespace aicpu {

inline std::vector<int64_t> DimsOf(const Tensor* tensor) {
  return tensor->GetTensorShape()->GetDimSizes();
}

// REQUIRES: the tensor is int32 or int64.
inline int64_t IntegerAt(const Tensor* tensor, int64_t index) {
  return tensor->GetDataType() == DT_INT32 ? DataOf<int32_t>(tensor)[index]
                                           : DataOf<int64_t>(tensor)[index];
}

// REQUIRES: the tensor is int32 or int64.
inline std::vector<int64_t> IntegersOf(const Tensor* tensor) {
  std::vector<int64_t> values(tensor->NumElements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = IntegerAt(tensor, i);
  return values;
}

inline size_t AxisIndex(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

// The product of dims[begin..end). That of any dims of a tensor fits, even if it is empty.
inline int64_t CountOf(std::span<const int64_t> dims, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < end; ++axis) count *= dims[axis];
  return count;
}

// "[1,2]" for a position in row-major order; nothing for a scalar.
inline std::string SubscriptOf(int64_t position, std::span<const int64_t> dims) {
  std::string text;
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    text.insert(0, (axis == 0 ? "[" : ",") + std::to_string(position % dims[axis]));
  }
  return dims.empty() ? text : text + "]";
}

}  // namespace aicpu
