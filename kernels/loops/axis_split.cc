#include "kernels/loops/axis_split.h"

#include <algorithm>
#include <iterator>

namespace aicpu {

void StridedAxes::AddOuter(int64_t size, int64_t stride) {
  if (outermost_.size * outermost_.stride == stride) {
    outermost_.size *= size;
  } else {
    if (count_ > 1) inner_.push_back(outermost_);
    outermost_ = {size, stride};
  }
  count_ *= size;
}

AxisSplit SplitAxes(const std::vector<int64_t>& dims, const std::vector<int64_t>& reduced_axes) {
  AxisSplit split;
  const int64_t rank = std::ssize(dims);
  int64_t stride = 1;
  for (int64_t axis = rank - 1; axis >= 0; stride *= dims[axis--]) {
    if (dims[axis] == 1) continue;
    const bool is_reduced = std::ranges::any_of(
        reduced_axes, [&](int64_t listed) { return listed == axis || listed == axis - rank; });
    if (stride == 1) split.is_row_reduced = is_reduced;
    if (stride == split.row_size && is_reduced == split.is_row_reduced) {
      split.row_size *= dims[axis];
    } else {
      (is_reduced ? split.reduced : split.kept).AddOuter(dims[axis], stride);
    }
  }
  return split;
}

}  // namespace aicpu
