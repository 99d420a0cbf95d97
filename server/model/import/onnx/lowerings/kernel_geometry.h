// The attributes that ONNX's convolutions and pools share, and their form for the built-ins.
#pragma once

#include <cstdint>
#include <string>

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

// A list attribute of `count` values that are `least` or more, and that by default. Arithmetic on
// a few of them cannot overflow.
Integers SpatialListOf(OnnxNode& n, const char* name, int64_t count, int64_t least);

// Each list has a value for each spatial axis.
struct KernelGeometry {
  // Reads "strides" and "pads", and the others if asked to.
  KernelGeometry(OnnxNode& n, Integers sides, bool has_dilations, bool has_auto_pad);

  int64_t rank() const { return std::ssize(kernel); }
  int64_t ExtentAlong(int64_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  bool PadsToSame() const { return auto_pad.starts_with("SAME"); }
  // Shares padding between the two ends of an axis, as auto_pad says.
  void SplitPadding(int64_t axis, int64_t total);

  Integers kernel;
  Integers strides;
  Integers dilations;
  Integers before;
  Integers after;
  std::string auto_pad;
};

// The built-ins have 2 or 3 spatial axes. Those that a node lacks come first, with a size of 1.
class SpatialLift {
 public:
  // Refuses more than 3 axes.
  SpatialLift(int64_t rank, int64_t least_rank);

  bool is_3d() const { return rank_ == 3; }
  std::string data_format() const { return is_3d() ? "NCDHW" : "NCHW"; }

  Val Lifted(Val x) const { return ir::Unsqueeze(x, added_); }
  Val Restored(Val y) const { return ir::Squeeze(y, added_); }
  // With `filler` for the batch, the channels and the added axes.
  Integers ForAllAxes(const Integers& values, int64_t filler) const;

  Integers PadsOf(const KernelGeometry& geometry) const;
  // For a kernel that slides over `x`, as auto_pad says. Only SAME_LOWER with strides asks for
  // dims.
  Integers PadsOver(Val x, KernelGeometry geometry) const;

 private:
  int64_t rank_;
  Integers added_;
};

// GridSampler2D or GridSampler3D, for 1 to 3 spatial axes.
Val SampleAtGrid(Val x, Val grid, int64_t spatial_rank, AttrMap attrs);

}  // namespace opserve::onnx
