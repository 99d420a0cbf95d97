#include "server/model/fusions/view.h"

#include <ranges>

namespace opserve {

View::View(DimsView shape, Layout layout) : axes_(shape.size()) {
  const Dims order = OrderOf(layout, shape.size());
  int64_t stride = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    if (shape[axis] > 1) axes_[axis] = {{shape[axis], stride}};
    stride *= shape[axis];
  }
}

std::optional<int64_t> View::StrideOf(size_t axis) const {
  if (axes_[axis].size() > 1) return std::nullopt;
  return axes_[axis].empty() ? 0 : axes_[axis][0].stride;
}

aicpu::StridedAxes View::OffsetsAlong(size_t axis) const {
  aicpu::StridedAxes offsets;
  for (const auto& [size, stride] : std::views::reverse(axes_[axis]))
    offsets.AddOuter(size, stride);
  return offsets;
}

View View::Transposed(DimsView order) const {
  View view;
  view.offset_ = offset_;
  for (const int64_t axis : order) view.axes_.push_back(axes_[axis]);
  return view;
}

View View::BroadcastTo(DimsView shape) const {
  View view = *this;
  view.axes_.insert(view.axes_.begin(), shape.size() - axes_.size(), Axis());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.axes_[axis].empty() && shape[axis] > 1) view.axes_[axis] = {{shape[axis], 0}};
  }
  return view;
}

std::optional<View> View::Reshaped(DimsView shape) const {
  absl::InlinedVector<Stretch, 8> left;
  for (const Axis& axis : axes_) {
    for (const Stretch& inner : axis) {
      if (left.empty() || left.back().stride != inner.size * inner.stride) {
        left.push_back(inner);
      } else {
        left.back() = {left.back().size * inner.size, inner.stride};
      }
    }
  }
  View view;
  view.offset_ = offset_;
  view.axes_.resize(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t wanted = shape[axis]; wanted > 1;) {
      Stretch& inner = left.back();
      const int64_t taken = std::min(wanted, inner.size);
      if (wanted % taken != 0 || inner.size % taken != 0) return std::nullopt;
      view.axes_[axis].insert(view.axes_[axis].begin(), {taken, inner.stride});
      wanted /= taken;
      inner = {inner.size / taken, inner.stride * taken};
      if (inner.size == 1) left.pop_back();
    }
  }
  return view;
}

std::optional<View> View::Sliced(size_t axis, int64_t begin, int64_t size) const {
  const std::optional<int64_t> stride = StrideOf(axis);
  if (!stride) return std::nullopt;
  View view = *this;
  view.offset_ += begin * *stride;
  view.axes_[axis] = size > 1 ? Axis{{size, *stride}} : Axis();
  return view;
}

}  // namespace opserve
