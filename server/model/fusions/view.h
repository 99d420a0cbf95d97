#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "kernels/loops/axis_split.h"
#include "server/model/fusions/layout.h"

namespace opserve {

// Where the elements of a tensor lie in the memory of another. No dim is 0.
class View {
 public:
  struct Stretch {
    int64_t size;
    int64_t stride;
  };
  // An axis may run through several, as when a batch and its heads are joined. The outermost comes
  // first, and none has the size 1.
  using Axis = absl::InlinedVector<Stretch, 2>;

  explicit View(DimsView shape, Layout layout = Layout::kPlain);

  int64_t offset() const { return offset_; }
  const Axis& axis(size_t index) const { return axes_[index]; }
  // Nothing if it has several; 0 if its size is 1.
  std::optional<int64_t> StrideOf(size_t axis) const;
  aicpu::StridedAxes OffsetsAlong(size_t axis) const;

  // REQUIRES: each is valid for the shape. They give nothing where strides cannot say the result.
  View Transposed(DimsView order) const;
  View BroadcastTo(DimsView shape) const;
  std::optional<View> Reshaped(DimsView shape) const;
  std::optional<View> Sliced(size_t axis, int64_t begin, int64_t size) const;

 private:
  View() = default;

  absl::InlinedVector<Axis, 5> axes_;
  int64_t offset_ = 0;
};

}  // namespace opserve
