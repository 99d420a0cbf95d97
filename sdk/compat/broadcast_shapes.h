// Shape arithmetic that bcast.h and broadcast_iterator.h share. It adds no name to namespace aicpu,
// where a kernel may have its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernel_log.h"

namespace opserve::compat {

// `dims` with leading 1s, up to `rank`.
inline std::vector<int64_t> PadToRank(std::vector<int64_t> dims, size_t rank) {
  if (dims.size() < rank) dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

// How far an input moves for a step along each of `rank` output axes: 0 where it is repeated.
inline std::vector<int64_t> BroadcastStrides(const std::vector<int64_t>& dims, size_t rank) {
  std::vector<int64_t> strides = PadToRank(dims, rank);
  int64_t stride = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    const int64_t dim = strides[axis];
    strides[axis] = dim == 1 ? 0 : stride;
    stride *= dim;
  }
  return strides;
}

// The NumPy broadcast of two shapes. Logs why if there is none.
inline std::optional<std::vector<int64_t>> BroadcastShape(const std::vector<int64_t>& x,
                                                          const std::vector<int64_t>& y) {
  std::vector<int64_t> shape = PadToRank(x, y.size());
  const std::vector<int64_t> other = PadToRank(y, x.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) shape[axis] = other[axis];
    KERNEL_CHECK_FALSE(other[axis] == 1 || other[axis] == shape[axis], std::nullopt,
                       "the shapes do not broadcast: axis %d has sizes %d and %d", axis,
                       shape[axis], other[axis])
  }
  return shape;
}

}  // namespace opserve::compat
