// A tensor's memory as an operator that works along some of its axes sees it.
#pragma once

#include <cstdint>
#include <vector>

namespace aicpu {

// Some axes of a tensor, with their index combinations numbered in row-major order.
class StridedAxes {
 public:
  // Adds an axis outside the present ones.
  void AddOuter(int64_t size, int64_t stride);

  int64_t count() const { return count_; }

  // In elements. REQUIRES: 0 <= index < count().
  int64_t OffsetOf(int64_t index) const {
    int64_t offset = 0;
    for (const Axis& axis : inner_) {
      offset += index % axis.size * axis.stride;
      index /= axis.size;
    }
    return offset + index * outermost_.stride;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  std::vector<Axis> inner_;  // Innermost first.
  Axis outermost_ = {1, 0};  // Apart, since it needs no division and is usually the only one.
  int64_t count_ = 1;
};

// The innermost axes that are all reduced, or all kept, form contiguous rows. A row begins at each
// sum of an offset in `kept` and an offset in `reduced`.
struct AxisSplit {
  int64_t row_size = 1;
  bool is_row_reduced = false;
  StridedAxes kept;
  StridedAxes reduced;
};

// REQUIRES: no dim is 0, and each axis is in [-rank, rank).
AxisSplit SplitAxes(const std::vector<int64_t>& dims, const std::vector<int64_t>& reduced_axes);

}  // namespace aicpu
