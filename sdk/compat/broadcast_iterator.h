// Walks the output of a NumPy broadcast, keeping track of the place in both inputs.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "broadcast_shapes.h"
#include "status.h"

namespace aicpu {

// Appends the broadcast of the two shapes to `shape`, or logs why there is none and returns 1.
inline uint32_t GetBroadcastShape(const std::vector<int64_t>& x, const std::vector<int64_t>& y,
                                  std::vector<int64_t>& shape) {
  const auto result = opserve::compat::BroadcastShape(x, y);
  if (!result) return KERNEL_STATUS_PARAM_INVALID;
  shape.insert(shape.end(), result->begin(), result->end());
  return KERNEL_STATUS_OK;
}

// Starts at the output's first element. Copies move on their own.
class BroadcastIterator {
 public:
  // REQUIRES: `a` and `b` broadcast to `output`.
  BroadcastIterator(const std::vector<int64_t>& a, const std::vector<int64_t>& b,
                    const std::vector<int64_t>& output) {
    const std::vector<int64_t> strides_a = opserve::compat::BroadcastStrides(a, output.size());
    const std::vector<int64_t> strides_b = opserve::compat::BroadcastStrides(b, output.size());
    for (size_t axis = output.size(); axis-- > 0;) {
      axes_.push_back({std::max<int64_t>(output[axis], 1), strides_a[axis], strides_b[axis], 0});
    }
  }

  // Flat indices into the inputs.
  int64_t GetInputPosA() const { return position_a_; }
  int64_t GetInputPosB() const { return position_b_; }

  // Goes to a flat index of the output.
  void SetPos(int64_t position) {
    for (Axis& axis : axes_) {
      MoveTo(axis, position % axis.size);
      position /= axis.size;
    }
  }

  void GenNextPos() {
    for (Axis& axis : axes_) {
      const bool wraps = axis.index + 1 == axis.size;
      MoveTo(axis, wraps ? 0 : axis.index + 1);
      if (!wraps) return;
    }
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride_a;
    int64_t stride_b;
    int64_t index;
  };

  void MoveTo(Axis& axis, int64_t index) {
    position_a_ += (index - axis.index) * axis.stride_a;
    position_b_ += (index - axis.index) * axis.stride_b;
    axis.index = index;
  }

  std::vector<Axis> axes_;  // The innermost first.
  int64_t position_a_ = 0;
  int64_t position_b_ = 0;
};

}  // namespace aicpu
