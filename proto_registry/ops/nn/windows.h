// The shape rules of windows that slide over images. Whatever fails has logged why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

// Within these, no arithmetic on windows overflows.
inline constexpr int64_t kMostWindowSetting = INT32_MAX;
inline constexpr int64_t kLongestImageSide = int64_t{1} << 48;

// As all of "pads": what makes the window take size / stride positions, rounded up.
inline constexpr int64_t kSamePads = -1;

// Images in the layout that the attribute "data_format" names.
struct ImageBatch {
  size_t spatial_rank() const { return sides.size(); }

  std::string layout;
  Bounds count;
  Bounds channels;
  Dims sides;
};

// `layout` has a letter for each of `dims`, as in "HWCN".
ImageBatch ImagesIn(const Dims& dims, const std::string& layout);
Dims DimsOfImages(const ImageBatch& images);

// Reads the input x, which has 2 or 3 spatial axes.
graphStatus ReadImages(const Operator& op, size_t spatial_rank, ImageBatch& x);

// Reads a list that has a value for each axis of x, and keeps those of the spatial axes. They are
// at least `least`, and the other two are just that.
graphStatus ReadSpatialList(const Operator& op, const char* name, const ImageBatch& x,
                            int64_t least, Integers& values);

// Reads the attribute "pads", with two values for each spatial axis.
graphStatus ReadWindowPads(const Operator& op, const ImageBatch& x, Integers& pads);

struct WindowRule {
  // REQUIRES: the kernel is known along the axis.
  int64_t ExtentAlong(size_t axis) const { return (kernel[axis].min - 1) * dilations[axis] + 1; }

  // Turns the sides of images into how many positions the window takes along each.
  graphStatus CountPositions(Dims& sides) const;

  Dims kernel;
  Integers strides;
  Integers dilations;
  Integers pads;
  bool rounds_up = false;
};

}  // namespace ge
