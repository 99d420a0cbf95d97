#include "proto_registry/ops/nn/windows.h"

#include <algorithm>

namespace ge {
namespace {

// Where the layout has its batch axis, its channel axis, and then its spatial ones.
std::vector<size_t> AxesOfLayout(const std::string& layout) {
  std::vector<size_t> axes;
  for (const char letter : std::string(layout.size() == 4 ? "NCHW" : "NCDHW")) {
    axes.push_back(layout.find(letter));
  }
  return axes;
}

}  // namespace

ImageBatch ImagesIn(const Dims& dims, const std::string& layout) {
  const std::vector<size_t> axes = AxesOfLayout(layout);
  ImageBatch images = {layout, dims[axes[0]], dims[axes[1]], Dims(axes.size() - 2)};
  for (size_t i = 2; i < axes.size(); ++i) images.sides[i - 2] = dims[axes[i]];
  return images;
}

Dims DimsOfImages(const ImageBatch& images) {
  const std::vector<size_t> axes = AxesOfLayout(images.layout);
  Dims dims(axes.size());
  dims[axes[0]] = images.count;
  dims[axes[1]] = images.channels;
  for (size_t i = 2; i < axes.size(); ++i) dims[axes[i]] = images.sides[i - 2];
  return dims;
}

graphStatus ReadImages(const Operator& op, size_t spatial_rank, ImageBatch& x) {
  const bool is_3d = spatial_rank == 3;
  const std::string first = is_3d ? "NCDHW" : "NCHW";
  const std::string last = is_3d ? "NDHWC" : "NHWC";
  std::string layout;
  op.GetAttr("data_format", layout);
  REFUSE_UNLESS(layout == first || layout == last,
                "attribute \"data_format\" is \"%s\"; use \"%s\" or \"%s\"", layout.substr(0, 40),
                first, last);
  const Format other =
      layout == first ? (is_3d ? FORMAT_NDHWC : FORMAT_NHWC) : (is_3d ? FORMAT_NCDHW : FORMAT_NCHW);
  REFUSE_UNLESS(op.GetInputDesc("x").GetFormat() != other,
                "x has the format %s, but attribute \"data_format\" is \"%s\"; make them agree",
                layout == first ? last : first, layout);
  const auto dims = MatchDims(op, "x", Dims(layout.size()), "images with the axes " + layout);
  if (!dims) return GRAPH_FAILED;
  x = ImagesIn(*dims, layout);
  for (const Bounds side : x.sides) {
    REFUSE_UNLESS(side.min <= kLongestImageSide, "x is %s; use sides of at most 2^48",
                  DimsToString(*dims));
  }
  return GRAPH_SUCCESS;
}

graphStatus ReadSpatialList(const Operator& op, const char* name, const ImageBatch& x,
                            int64_t least, Integers& values) {
  Integers all;
  op.GetAttr(name, all);
  const std::vector<size_t> axes = AxesOfLayout(x.layout);
  const auto is_valid = [&](int64_t value) {
    return value >= least && value <= kMostWindowSetting;
  };
  REFUSE_UNLESS(all.size() == axes.size() && std::ranges::all_of(all, is_valid) &&
                    all[axes[0]] == least && all[axes[1]] == least,
                "attribute \"%s\" is %s; use a value in [%d, 2^31) for each of %s, and %d for N "
                "and C",
                name, ToString(all), least, x.layout, least);
  values.resize(x.spatial_rank());
  for (size_t i = 0; i < values.size(); ++i) values[i] = all[axes[i + 2]];
  return GRAPH_SUCCESS;
}

graphStatus ReadWindowPads(const Operator& op, const ImageBatch& x, Integers& pads) {
  op.GetAttr("pads", pads);
  const size_t count = 2 * x.spatial_rank();
  const auto is_valid = [](int64_t pad) { return pad >= 0 && pad <= kMostWindowSetting; };
  REFUSE_UNLESS(
      pads == Integers(count, kSamePads) ||
          (pads.size() == count && std::ranges::all_of(pads, is_valid)),
      "attribute \"pads\" is %s; use %d values in [0, 2^31), before and after each spatial axis",
      ToString(pads), count);
  return GRAPH_SUCCESS;
}

graphStatus WindowRule::CountPositions(Dims& sides) const {
  for (size_t axis = 0; axis < sides.size(); ++axis) {
    const int64_t size = sides[axis].min;
    const int64_t stride = strides[axis];
    if (!sides[axis].IsKnown() || !kernel[axis].IsKnown()) {
      sides[axis] = Bounds();
    } else if (pads[0] == kSamePads) {
      sides[axis] = Exactly((size + stride - 1) / stride);
    } else {
      const int64_t padded = pads[2 * axis] + size + pads[2 * axis + 1];
      const int64_t room = padded - ExtentAlong(axis) + stride + (rounds_up ? stride - 1 : 0);
      REFUSE_UNLESS(room >= 0,
                    "the window spans %d on a side of %d with its padding; use a larger image, or "
                    "more padding",
                    ExtentAlong(axis), padded);
      const int64_t count = room / stride;
      const bool starts_past_end = count > 0 && (count - 1) * stride >= pads[2 * axis] + size;
      sides[axis] = Exactly(rounds_up && starts_past_end ? count - 1 : count);
    }
  }
  return GRAPH_SUCCESS;
}

}  // namespace ge
