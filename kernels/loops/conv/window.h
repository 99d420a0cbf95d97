// A window that slides over planes of three axes. Planes with fewer have leading axes of size 1.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/loops/workers.h"

namespace aicpu {

// The i below `count` for which start + i * step is in [0, size).
inline StepRange StepsInside(int64_t start, int64_t step, int64_t count, int64_t size) {
  if (start >= size) return {0, 0};
  const int64_t end = start + (count - 1) * step < size ? count : CeilDiv(size - start, step);
  return {start >= 0 ? 0 : std::min(CeilDiv(-start, step), end), end};
}

// The window takes `count` positions, and at each its `kernel` taps touch places of the plane.
struct WindowAxis {
  int64_t PlaceOf(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - before;
  }
  bool Holds(int64_t place) const { return place >= 0 && place < size; }
  StepRange TapsInside(int64_t position) const {
    return StepsInside(PlaceOf(position, 0), dilation, kernel, size);
  }
  StepRange PositionsInside(int64_t tap) const {
    return StepsInside(PlaceOf(0, tap), stride, count, size);
  }
  int64_t TapsInsidePadding(int64_t position) const {
    return StepsInside(position * stride, dilation, kernel, before + size + after).size();
  }
  bool TouchesPadding() const { return before > 0 || PlaceOf(count - 1, kernel - 1) >= size; }
  bool IsPointwise() const { return kernel == 1 && stride == 1 && before == 0 && count == size; }

  // With this padding, or for -1 with what the positions need.
  WindowAxis Padded(int64_t given_before, int64_t given_after) const {
    const int64_t needed = std::max<int64_t>(PlaceOf(count - 1, kernel - 1) + 1 - size, 0);
    WindowAxis padded = *this;
    padded.before = given_before >= 0 ? given_before : needed / 2;
    padded.after = given_before >= 0 ? given_after : needed - needed / 2;
    return padded;
  }

  int64_t size = 1;
  int64_t count = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding.
  int64_t after = 0;
};

// Places, positions and taps are each numbered in row-major order.
struct SlidingWindow {
  int64_t places() const { return depth.size * height.size * width.size; }
  int64_t positions() const { return depth.count * height.count * width.count; }
  int64_t taps() const { return depth.kernel * height.kernel * width.kernel; }

  bool TouchesPadding() const {
    return depth.TouchesPadding() || height.TouchesPadding() || width.TouchesPadding();
  }
  bool IsPointwise() const {
    return depth.IsPointwise() && height.IsPointwise() && width.IsPointwise();
  }

  // Calls `visit(offset, count, place)` for each run of the tile's positions at which the tap is
  // inside the plane. The run begins `offset` into the tile, and its places are width.stride apart.
  template <typename Visit>
  void ForEachRun(int64_t tap, StepRange tile, const Visit& visit) const {
    const int64_t depth_tap = tap / width.kernel / height.kernel;
    const int64_t height_tap = tap / width.kernel % height.kernel;
    const int64_t width_tap = tap % width.kernel;
    const StepRange inside = width.PositionsInside(width_tap);
    int64_t d = tile.begin / width.count / height.count;
    int64_t h = tile.begin / width.count % height.count;
    for (int64_t row = tile.begin - tile.begin % width.count; row < tile.end; row += width.count) {
      const int64_t layer = depth.PlaceOf(d, depth_tap);
      const int64_t line = height.PlaceOf(h, height_tap);
      const int64_t first = std::max(inside.begin, tile.begin - row);
      const int64_t end = std::min(inside.end, tile.end - row);
      if (first < end && depth.Holds(layer) && height.Holds(line)) {
        visit(row + first - tile.begin, end - first,
              (layer * height.size + line) * width.size + width.PlaceOf(first, width_tap));
      }
      if (++h == height.count) {
        h = 0;
        ++d;
      }
    }
  }

  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
};

}  // namespace aicpu
