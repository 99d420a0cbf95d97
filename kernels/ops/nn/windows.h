// The window of a convolution or a pool, from attributes that its shape function has checked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/loops/conv/window.h"
#include "kernels/ops/image/dense_operand.h"

namespace aicpu {

struct WindowLists {
  std::vector<int64_t> kernel;     // In the order of a DenseOperand's dims.
  std::vector<int64_t> strides;    // In the order of the tensor's axes.
  std::vector<int64_t> dilations;  // The same.
  std::vector<int64_t> pads;       // Two for each spatial axis, or -1 for what the positions need.
};

// The window slides over `planes`, and `positions` has an element for each of its positions.
inline SlidingWindow WindowOver(const DenseOperand& planes, const DenseOperand& positions,
                                const WindowLists& lists) {
  const auto along = [&](size_t i) {
    const WindowAxis axis = {.size = planes.dims()[i],
                             .count = positions.dims()[i],
                             .kernel = lists.kernel[i],
                             .stride = lists.strides[planes.axes()[i]],
                             .dilation = lists.dilations[planes.axes()[i]]};
    return axis.Padded(lists.pads[2 * i - 4], lists.pads[2 * i - 3]);
  };
  const size_t rank = planes.dims().size();
  return {rank == 5 ? along(2) : WindowAxis(), along(rank - 2), along(rank - 1)};
}

}  // namespace aicpu
