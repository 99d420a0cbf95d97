// Pools, and the reverse of one.
#include <algorithm>

#include "server/model/import/onnx/lowerings/kernel_geometry.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// A node's window, for a built-in on images, or on volumes where only that has what it takes.
class PoolWindow {
 public:
  PoolWindow(OnnxNode& n, int64_t dilations_since, int64_t ceil_mode_since, bool needs_volumes)
      : geometry_(n, n.Ints("kernel_shape"), n.opset() >= dilations_since, /*has_auto_pad=*/true),
        // With auto_pad, the specification gives the same shape either way.
        rounds_up_(n.opset() >= ceil_mode_since && n.Flag("ceil_mode") &&
                   geometry_.auto_pad == "NOTSET"),
        lift_(geometry_.rank(),
              needs_volumes || std::ranges::max(geometry_.dilations) > 1 ? 3 : 2) {}

  bool is_3d() const { return lift_.is_3d(); }
  int64_t rank() const { return geometry_.rank(); }
  bool is_dilated() const { return std::ranges::max(geometry_.dilations) > 1; }
  int64_t CountTaps() const {
    const std::optional<int64_t> count = ElementCount(geometry_.kernel);
    if (!count) Refuse("\"kernel_shape\" has too many elements");
    return *count;
  }

  Vals Pool(std::string_view op_type, Val x, AttrMap attrs = {}) const {
    attrs.insert({{"ksize", lift_.ForAllAxes(geometry_.kernel, 1)},
                  {"strides", lift_.ForAllAxes(geometry_.strides, 1)},
                  {"pads", lift_.PadsOver(x, geometry_)},
                  {"ceil_mode", rounds_up_},
                  {"data_format", lift_.data_format()}});
    if (is_3d()) attrs["dilation"] = lift_.ForAllAxes(geometry_.dilations, 1);
    Vals outputs = ApplyAll(op_type, {lift_.Lifted(x)}, std::move(attrs));
    for (Val& output : outputs) output = lift_.Restored(output);
    return outputs;
  }

 private:
  const KernelGeometry geometry_;
  const bool rounds_up_;
  const SpatialLift lift_;
};

// From row-major places in the planes of x to column-major ones.
Val ReversePlaceOrder(Val places, Val x, int64_t spatial_rank) {
  Val reversed;
  for (int64_t axis = spatial_rank + 1; axis >= 2; --axis) {
    const Val size = Max(DimOf(x, axis), 1);
    const Val coordinate = Apply("FloorMod", {places, size});
    reversed = reversed ? reversed * size + coordinate : coordinate;
    places = Apply("FloorDiv", {places, size});
  }
  return reversed;
}

Outputs LowerMaxPool(OnnxNode& n) {
  const Val x = n.input(0);
  const bool wants_indices = n.opset() >= 8 && n.wants_output(1);
  const bool is_column_major = n.opset() >= 8 && n.Flag("storage_order");
  const PoolWindow window(n, 10, 10, wants_indices);
  n.Promise(0, x.known().tensor.dtype, window.rank() + 2);
  n.Promise(1, DType::kInt64, window.rank() + 2);
  const bool is_bytes = x.dtype() == DType::kInt8 || x.dtype() == DType::kUint8;
  const Vals pooled = window.Pool(window.is_3d() ? "MaxPool3DWithArgmax" : "MaxPoolV3",
                                  is_bytes ? Cast(x, DType::kFloat) : x);
  const Val y = Cast(pooled[0], x.dtype());
  if (!wants_indices) return y;

  const Val planes = ReshapeJoined(Iota(ProductOf(ShapeOf(x, 0, 2))),
                                   {ShapeOf(x, 0, 2), Ints(Integers(window.rank(), 1))});
  const Val places = is_column_major ? ReversePlaceOrder(pooled[1], x, window.rank()) : pooled[1];
  return {y, Select(Less(pooled[1], 0.0), -1, planes * ProductOf(ShapeOf(x, 2)) + places)};
}

Outputs LowerAveragePool(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const PoolWindow window(n, 19, 10, /*needs_volumes=*/false);
  const bool counts_padding = n.Flag("count_include_pad");
  // The specification does not say whether what ceil_mode hangs over the padding counts. PyTorch's
  // exports need it not to. They are never dilated, and for dilated pools ONNX's tests count it.
  if (counts_padding && window.is_dilated()) {
    return window.Pool("AvgPool3D", x, {{"divisor_override", window.CountTaps()}});
  }
  return window.is_3d() ? window.Pool("AvgPool3D", x, {{"count_include_pad", counts_padding}})
                        : window.Pool("AvgPoolV2", x, {{"exclusive", !counts_padding}});
}

// In float64, where the usual powers of narrower floats neither overflow nor vanish.
Val LpNormByPooling(OnnxNode& n, absl::FunctionRef<Val(Val)> sum) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const auto p = static_cast<double>(n.Int("p", 2));
  if (p < 1) Refuse("\"p\" is ", p, "; use 1 or more");
  const Val powers = Apply("Pow", {Apply("Abs", {Cast(x, DType::kDouble)}), p});
  return Cast(Apply("Pow", {sum(powers), 1 / p}), x.dtype());
}

Outputs LowerLpPool(OnnxNode& n) {
  const PoolWindow window(n, 18, 18, /*needs_volumes=*/true);
  return LpNormByPooling(n, [&](Val powers) {
    return window.Pool("AvgPool3D", powers, {{"divisor_override", int64_t{1}}})[0];
  });
}

Val ReduceWholePlanes(std::string_view op_type, Val x) {
  x.Axis(1);
  return Reduce(op_type, x, Sequence(2, x.rank()), /*keeps_dims=*/true);
}

Lower GlobalPoolBy(std::string_view op_type) {
  return [op_type](OnnxNode& n) -> Outputs {
    n.PromiseLike(0, n.input(0));
    return ReduceWholePlanes(op_type, n.input(0));
  };
}

Outputs LowerGlobalLpPool(OnnxNode& n) {
  return LpNormByPooling(n, [](Val powers) { return ReduceWholePlanes("ReduceSum", powers); });
}

Outputs LowerMaxUnpool(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const KernelGeometry geometry(n, n.Ints("kernel_shape"), /*has_dilations=*/false,
                                /*has_auto_pad=*/false);
  if (x.rank() != geometry.rank() + 2)
    Refuse("\"kernel_shape\" must have a value for each spatial axis");
  Integers growth(geometry.rank());
  for (int64_t i = 0; i < geometry.rank(); ++i) {
    growth[i] = geometry.kernel[i] - geometry.strides[i] - geometry.before[i] - geometry.after[i];
  }
  const Val shape =
      n.has_input(2)
          ? Reshape(n.input(2), Ints({x.rank()}))
          : Concat({ShapeOf(x, 0, 2), ShapeOf(x, 2) * Ints(geometry.strides) + Ints(growth)});
  const auto flat = [](Val any) { return Reshape(any, ProductOf(ShapeOf(any))); };
  const Val zeros = Apply("Fill", {shape, n.Number(0, x.dtype())});
  return Reshape(Apply("ScatterElements", {flat(zeros), flat(n.input(1)), flat(x)}), shape);
}

Outputs LowerMaxRoiPool(OnnxNode& n) {
  return Apply(
      "MaxRoiPool", {n.input(0), n.input(1)},
      {{"pooled_shape", n.Ints("pooled_shape")}, {"spatial_scale", n.Float("spatial_scale", 1)}});
}

}  // namespace

std::vector<Lowering> PoolingLowerings() {
  constexpr std::string_view kLimits = "More than 3 spatial axes";
  return {
      {"AveragePool", 7, LowerAveragePool, kLimits},
      {"GlobalAveragePool", 1, GlobalPoolBy("ReduceMean")},
      {"GlobalLpPool", 2, LowerGlobalLpPool},
      {"GlobalMaxPool", 1, GlobalPoolBy("ReduceMax")},
      {"LpPool", 2, LowerLpPool, kLimits},
      {"MaxPool", 1, LowerMaxPool, kLimits},
      {"MaxRoiPool", 1, LowerMaxRoiPool},
      {"MaxUnpool", 9, LowerMaxUnpool},
  };
}

}  // namespace opserve::onnx
