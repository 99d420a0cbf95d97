#include "server/model/import/onnx/lowerings/kernel_geometry.h"

#include <algorithm>
#include <utility>

namespace opserve::onnx {
namespace {

void CheckSpatialList(const char* name, const Integers& values, int64_t least) {
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      Refuse("\"", name, "\" has the value ", value, "; use ", least, " to ", INT32_MAX);
    }
  }
}

}  // namespace

Integers SpatialListOf(OnnxNode& n, const char* name, int64_t count, int64_t least) {
  Integers values = n.Ints(name);
  if (values.empty()) values.assign(count, least);
  if (std::ssize(values) != count) {
    Refuse("\"", name, "\" has ", values.size(), " values; use ", count);
  }
  CheckSpatialList(name, values, least);
  return values;
}

KernelGeometry::KernelGeometry(OnnxNode& n, Integers sides, bool has_dilations, bool has_auto_pad)
    : kernel(std::move(sides)),
      strides(SpatialListOf(n, "strides", rank(), 1)),
      dilations(has_dilations ? SpatialListOf(n, "dilations", rank(), 1) : Integers(rank(), 1)),
      auto_pad(has_auto_pad && !n.String("auto_pad", "").empty()
                   ? n.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"})
                   : "NOTSET") {
  if (kernel.empty()) Refuse("its kernel has no spatial axis");
  CheckSpatialList("kernel_shape", kernel, 1);
  const Integers pads = SpatialListOf(n, "pads", 2 * rank(), 0);
  if (auto_pad != "NOTSET" && std::ranges::max(pads) > 0) {
    Refuse("it has both \"pads\" and \"auto_pad\"; use one");
  }
  before.assign(pads.begin(), pads.begin() + rank());
  after.assign(pads.begin() + rank(), pads.end());
}

void KernelGeometry::SplitPadding(int64_t axis, int64_t total) {
  before[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  after[axis] = total - before[axis];
}

SpatialLift::SpatialLift(int64_t rank, int64_t least_rank) : rank_(std::max(rank, least_rank)) {
  if (rank < 1 || rank > 3) Refuse("it has ", rank, " spatial axes; use 1 to 3");
  added_ = ir::Sequence(2, 2 + rank_ - rank);
}

Integers SpatialLift::ForAllAxes(const Integers& values, int64_t filler) const {
  Integers all(2 + rank_, filler);
  std::ranges::copy_backward(values, all.end());
  return all;
}

Integers SpatialLift::PadsOf(const KernelGeometry& geometry) const {
  Integers pads(2 * added_.size());
  for (int64_t axis = 0; axis < geometry.rank(); ++axis) {
    pads.insert(pads.end(), {geometry.before[axis], geometry.after[axis]});
  }
  return pads;
}

Integers SpatialLift::PadsOver(Val x, KernelGeometry geometry) const {
  if (geometry.auto_pad == "SAME_UPPER") return Integers(2 * rank_, -1);
  for (int64_t axis = 0; geometry.PadsToSame() && axis < geometry.rank(); ++axis) {
    const int64_t stride = geometry.strides[axis];
    const int64_t rest = stride == 1 ? 0 : x.dim(2 + axis) % stride;
    const int64_t total = geometry.ExtentAlong(axis) - (rest == 0 ? stride : rest);
    geometry.SplitPadding(axis, std::max<int64_t>(total, 0));
  }
  return PadsOf(geometry);
}

Val SampleAtGrid(Val x, Val grid, int64_t spatial_rank, AttrMap attrs) {
  const SpatialLift lift(spatial_rank, 2);
  if (spatial_rank == 1) {
    grid = ir::Unsqueeze(ir::Apply("PadV3", {grid, ir::Ints({0, 0, 0, 0, 0, 1})}), {1});
  }
  return lift.Restored(ir::Apply(lift.is_3d() ? "GridSampler3D" : "GridSampler2D",
                                 {lift.Lifted(x), grid}, std::move(attrs)));
}

}  // namespace opserve::onnx
