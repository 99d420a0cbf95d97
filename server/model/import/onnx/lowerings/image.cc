// Resampling images, and choosing among the boxes that were found in them.
#include <limits>

#include "server/model/import/onnx/lowerings/kernel_geometry.h"

namespace opserve::onnx {
namespace {

using namespace ir;

// Integers and bools as floats that hold them, as far as any do. Others stay as they are.
Val AsInterpolable(Val x) {
  using enum DType;
  for (const DType whole :
       {kBool, kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kUint64}) {
    if (x.dtype() == whole) return Cast(x, SizeOf(whole) == 1 ? kFloat : kDouble);
  }
  return x;
}

Val ResizeAnyDType(Val x, Val roi, Val scales, Val sizes, const std::string& mode, AttrMap attrs) {
  attrs["mode"] = mode;
  if (mode == "nearest" && !roi) return Apply("Resize", {x, roi, scales, sizes}, std::move(attrs));
  const Val y = Apply("Resize", {AsInterpolable(x), roi, scales, sizes}, std::move(attrs));
  return y.dtype() == x.dtype() ? y : Cast(Apply("Round", {y}), x.dtype());
}

// Before opset 11 the specification leaves the positions open. These are what exporters relied on.
Val ResizeAsBeforeOpset11(OnnxNode& n, Val scales) {
  return ResizeAnyDType(n.input(0), {}, scales, {}, n.Choice("mode", {"nearest", "linear"}),
                        {{"coordinate_transformation_mode", std::string("asymmetric")},
                         {"nearest_mode", std::string("ceil_if_shrinking")}});
}

Outputs LowerUpsample(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  if (n.opset() >= 9) return ResizeAsBeforeOpset11(n, n.input(1));
  const std::vector<float> scales = n.Floats("scales");
  return ResizeAsBeforeOpset11(
      n, n.Constant(
             {.dtype = DType::kFloat, .shape = {std::ssize(scales)}, .data = Buffer::Of(scales)}));
}

Outputs LowerResize(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  if (n.opset() < 11) return ResizeAsBeforeOpset11(n, n.input(1));
  const std::string transformation = n.String("coordinate_transformation_mode", "half_pixel");
  if (transformation == "half_pixel_symmetric" && n.opset() < 19) {
    Refuse("\"half_pixel_symmetric\" needs opset 19");
  }
  AttrMap attrs = {
      {"coordinate_transformation_mode", transformation},
      {"cubic_coeff_a", n.Float("cubic_coeff_a", -0.75F)},
      {"exclude_outside", n.Flag("exclude_outside")},
      {"extrapolation_value", n.Float("extrapolation_value", 0)},
      {"nearest_mode",
       n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})}};
  if (n.opset() >= 18) {
    attrs.insert({{"antialias", n.Flag("antialias")},
                  {"axes", n.Ints("axes")},
                  {"keep_aspect_ratio_policy", n.String("keep_aspect_ratio_policy", "stretch")}});
  }
  const Val roi = n.optional_input(1);
  Val scales = n.optional_input(2);
  Val sizes = n.optional_input(3);
  // An empty one stands for none.
  if (scales && sizes && scales.dim(0) == 0) scales = {};
  if (scales && sizes && sizes.dim(0) == 0) sizes = {};
  return ResizeAnyDType(n.input(0), transformation == "tf_crop_and_resize" ? Widened(roi) : Val(),
                        scales, sizes, n.Choice("mode", {"nearest", "linear", "cubic"}),
                        std::move(attrs));
}

Outputs LowerGridSample(OnnxNode& n) {
  const Val x = n.input(0);
  n.PromiseLike(0, x);
  const bool is_general = n.opset() >= 20;
  std::string mode = is_general ? n.Choice("mode", {"linear", "nearest", "cubic"})
                                : n.Choice("mode", {"bilinear", "nearest", "bicubic"});
  if (is_general && mode != "nearest") mode.insert(0, "bi");
  const AttrMap attrs = {{"interpolation_mode", mode},
                         {"padding_mode", n.String("padding_mode", "zeros")},
                         {"align_corners", n.Flag("align_corners")}};
  return Cast(SampleAtGrid(AsInterpolable(x), n.input(1), is_general ? x.rank() - 2 : 2, attrs),
              x.dtype());
}

// In float64, since the terms of a coordinate often cancel.
Outputs LowerAffineGrid(OnnxNode& n) {
  const Val theta = n.input(0);
  const Val size = n.input(1);
  const bool aligns_corners = n.Flag("align_corners");
  n.Promise(0, theta.known().tensor.dtype, std::nullopt);
  const int64_t rank = size.dim(0) - 2;
  if (rank != 2 && rank != 3) Refuse("its size has ", rank + 2, " values; use 4 or 5");
  n.Promise(0, theta.dtype(), rank + 2);
  if (theta.rank() != 3 || theta.dim(1) != rank || theta.dim(2) != rank + 1) {
    Refuse("theta is ", TypeAndShape(theta.known().tensor), "; use [n,", rank, ",", rank + 1, "]");
  }
  const Val matrices =
      ReshapeJoined(Cast(theta, DType::kDouble),
                    {SliceAt(size, 0, 0, 1), Ints(Integers(rank, 1)), Ints({rank, rank + 1})});
  Val grid = Gather(matrices, Int(rank), -1);
  for (int64_t column = 0; column < rank; ++column) {
    const Val count = Cast(Gather(size, Int(rank + 1 - column), 0), DType::kDouble);
    const Val steps = 2 * Iota(count);
    const Val coordinates = (aligns_corners ? steps / Max(count - 1, 1) : (steps + 1) / count) - 1;
    grid =
        grid + Gather(matrices, Int(column), -1) * Unsqueeze(coordinates, Sequence(1, column + 2));
  }
  return Cast(grid, theta.dtype());
}

Outputs LowerRoiAlign(OnnxNode& n) {
  const Val x = n.input(0);
  const bool is_shifted =
      n.opset() >= 16 && n.Choice("coordinate_transformation_mode",
                                  {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Val rois = Concat({Unsqueeze(Cast(n.input(2), x.dtype()), {1}), n.input(1)}, 1);
  return Apply("ROIAlign", {x, rois},
               {{"spatial_scale", n.Float("spatial_scale", 1)},
                {"pooled_height", n.Int("output_height", 1)},
                {"pooled_width", n.Int("output_width", 1)},
                {"sample_num", n.Int("sampling_ratio", 0)},
                {"roi_end_mode", int64_t{is_shifted ? 2 : 0}},
                {"pool_mode", n.Choice("mode", {"avg", "max"})}});
}

Outputs LowerNonMaxSuppression(OnnxNode& n) {
  const auto setting = [&](size_t input, double otherwise, DType dtype) {
    return n.has_input(input) ? Reshape(n.input(input), Ints({})) : n.Number(otherwise, dtype);
  };
  const Val limit = setting(2, 0, DType::kInt64);
  const Val overlap = setting(3, 0, DType::kFloat);
  const Val least = setting(4, -std::numeric_limits<double>::infinity(), DType::kFloat);
  // Without a threshold, even a score of -inf is taken.
  const Val scores =
      n.has_input(4) ? n.input(1) : Max(n.input(1), std::numeric_limits<float>::lowest());
  Val boxes = ReshapeJoined(n.input(0), {DimOf(scores, 0), ShapeOf(n.input(0), 1)});
  if (n.Flag("center_point_box")) {
    const Val centers = SliceAt(boxes, 2, 0, 2);
    const Val halves = Max(SliceAt(boxes, 2, 2), 0.0) / 2;
    boxes = Concat({centers - halves, centers + halves}, 2);
  }

  // A list for each image and class, filled up with -1 so that the lists can be stacked.
  const Val length = Max(Min(DimOf(scores, 2), limit), 0.0);
  const Val classes = Gather(ShapeOf(scores), Int(1), 0);
  const auto select = [&](Val list, const Vals& /*carried*/) -> LoopStep {
    const Val image = Apply("FloorDiv", {list, Max(classes, 1)});
    const Val of_class =
        Apply("GatherNd", {scores, Apply("Pack", {image, list - image * classes})});
    const Val taken =
        Apply("NonMaxSuppressionV3", {Gather(boxes, image, 0), of_class, length, overlap, least});
    const Val pads = Concat({Ints({0}), length - ShapeOf(taken)});
    return {.scanned = {Apply("PadV3", {taken, pads, n.Number(-1, DType::kInt32)})}};
  };
  const Val trips = Squeeze(ProductOf(ShapeOf(scores, 0, 2)) * Min(length, 1), {0});
  const Val lists = ReshapeJoined(n.builder().Loop(trips, {}, {}, select)[0],
                                  {DimOf(scores, 0), DimOf(scores, 1), length});
  const Val places = Apply("Where", {Greater(lists, -1)});
  const Val indices = Cast(Apply("GatherNd", {lists, places}), DType::kInt64);
  return Concat({SliceAt(places, 1, 0, 2), Unsqueeze(indices, {1})}, 1);
}

}  // namespace

std::vector<Lowering> ImageLowerings() {
  constexpr std::string_view kResizeLimits = "Interpolating complex numbers";
  return {
      {"AffineGrid", 20, LowerAffineGrid},
      {"GridSample", 16, LowerGridSample, "More than 3 spatial axes; complex numbers"},
      {"NonMaxSuppression", 10, LowerNonMaxSuppression},
      {"Resize", 10, LowerResize, kResizeLimits},
      {"RoiAlign", 10, InFloat32(LowerRoiAlign), "A sampling_ratio above 64"},
      {"Upsample", 7, LowerUpsample, kResizeLimits},
  };
}

}  // namespace opserve::onnx
