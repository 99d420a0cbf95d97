#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "proto_registry/ops/image/choices.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Resize)
    .INPUT(x, TensorType({TensorType::BasicType(), DT_BOOL}))
    .OPTIONAL_INPUT(roi, TensorType({DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(scales, TensorType({DT_FLOAT}))
    .OPTIONAL_INPUT(sizes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::BasicType(), DT_BOOL}))
    .ATTR(coordinate_transformation_mode, String, "half_pixel")
    .ATTR(cubic_coeff_a, Float, -0.75)
    .ATTR(exclude_outside, Bool, false)
    .ATTR(extrapolation_value, Float, 0)
    .ATTR(mode, String, "nearest")
    .ATTR(nearest_mode, String, "round_prefer_floor")
    .ATTR(antialias, Bool, false)
    .ATTR(axes, ListInt, {})
    .ATTR(keep_aspect_ratio_policy, String, "stretch")
    .OP_END_FACTORY_REG(Resize);

OPSERVE_OP_INFO(Resize)
    .Description(
        "x resized along any of its axes, as ONNX's Resize does it.\n"
        "Either scales or sizes has a value for each of axes, or without those for each axis of "
        "x. A scale makes a dim floor(dim * scale), multiplied in float32. mode is \"nearest\", "
        "\"linear\" or \"cubic\". The other attributes have ONNX's values; besides, "
        "coordinate_transformation_mode may be \"tf_half_pixel_for_nn\", and nearest_mode "
        "\"ceil_if_shrinking\", which is \"floor\" on axes that grow. roi has all the starts and "
        "then all the ends, and is given just for \"tf_crop_and_resize\". That, and any mode but "
        "\"nearest\", needs floats. An axis that keeps its size and scale is left as it is.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(32);

static graphStatus CheckResizeAttrs(const op::Resize& op) {
  RETURN_IF_REFUSED(CheckChoiceAttr(op, "mode", {"nearest", "linear", "cubic"}));
  RETURN_IF_REFUSED(
      CheckChoiceAttr(op, "coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
  RETURN_IF_REFUSED(CheckChoiceAttr(
      op, "nearest_mode",
      {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "ceil_if_shrinking"}));
  RETURN_IF_REFUSED(
      CheckChoiceAttr(op, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"}));
  RETURN_IF_REFUSED(CheckFiniteAttr(op, "cubic_coeff_a"));
  const bool crops = op.get_attr_coordinate_transformation_mode() == "tf_crop_and_resize";
  REFUSE_UNLESS(crops == (op.get_input_desc_roi().GetDataType() != DT_UNDEFINED),
                "roi and \"tf_crop_and_resize\" go together; give both or neither");
  const DataType dtype = op.get_input_desc_x().GetDataType();
  const bool is_float =
      dtype == DT_FLOAT16 || dtype == DT_BF16 || dtype == DT_FLOAT || dtype == DT_DOUBLE;
  REFUSE_UNLESS(is_float || (!crops && op.get_attr_mode() == "nearest"),
                "x is %s; use floats to interpolate or crop", ToString(dtype));
  return GRAPH_SUCCESS;
}

static graphStatus SetResizedDim(double size, Bounds& dim) {
  REFUSE_UNLESS(size < 0x1p53, "a dim of y would be %g; use less than 2^53", size);
  dim = Exactly(static_cast<int64_t>(size));
  return GRAPH_SUCCESS;
}

// These two leave alone the dims of y that they cannot tell.
static graphStatus ResizeByScales(const Operator& op, const Input& x, const Integers& axes,
                                  Dims& y) {
  Tensor tensor;
  if (op.GetInputConstData("scales", tensor) != GRAPH_SUCCESS) return GRAPH_SUCCESS;
  const std::span scales(reinterpret_cast<const float*>(tensor.GetData()), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const float scale = scales[i];
    REFUSE_UNLESS(scale > 0 && std::isfinite(scale),
                  "scales[%d] is %g; use a finite number above 0", i, scale);
    const Bounds dim = x.dims[axes[i]];
    if (!dim.IsKnown()) continue;
    // In float32, 10 * 0.7 is the 7 that was meant.
    const double exact = static_cast<double>(dim.min) * scale;
    RETURN_IF_REFUSED(
        SetResizedDim(exact < 0x1p24 ? static_cast<float>(exact) : exact, y[axes[i]]));
  }
  return GRAPH_SUCCESS;
}

static graphStatus ResizeToSizes(const op::Resize& op, const Input& x, const Integers& axes,
                                 Dims& y) {
  const std::optional<Integers> sizes = ReadIntegers(op, "sizes");
  if (!sizes) return GRAPH_SUCCESS;
  const std::string policy = op.get_attr_keep_aspect_ratio_policy();
  double scale = policy == "not_larger" ? INFINITY : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto size = static_cast<double>((*sizes)[i]);
    const Bounds dim = x.dims[axes[i]];
    REFUSE_UNLESS(size >= 0, "sizes is %s; use dims of 0 or more", ToString(*sizes));
    REFUSE_UNLESS(dim.max > 0 || (size == 0 && policy == "stretch"),
                  "%s, with nothing to resize on axis %d; keep that empty", x.Describe(), axes[i]);
    if (policy == "stretch") {
      RETURN_IF_REFUSED(SetResizedDim(size, y[axes[i]]));
      continue;
    }
    if (!dim.IsKnown()) return GRAPH_SUCCESS;
    const double ratio = size / static_cast<double>(dim.min);
    scale = policy == "not_larger" ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  for (size_t i = 0; policy != "stretch" && i < axes.size(); ++i) {
    const auto dim = static_cast<double>(x.dims[axes[i]].min);
    RETURN_IF_REFUSED(SetResizedDim(scale * dim + 0.5, y[axes[i]]));
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(Resize, InferResizeOfAxes) {
  RETURN_IF_REFUSED(CheckResizeAttrs(op));
  const bool has_scales = op.get_input_desc_scales().GetDataType() != DT_UNDEFINED;
  REFUSE_UNLESS(has_scales != (op.get_input_desc_sizes().GetDataType() != DT_UNDEFINED),
                "give either scales or sizes");
  const Input x(op, "x");
  Integers axes = op.get_attr_axes();
  if (!x.has_rank) {
    RETURN_IF_REFUSED(CheckUnresolvedAxes("attribute \"axes\"", axes));
    return op.UpdateOutputDesc("y", DescLike(x, std::nullopt));
  }
  RETURN_IF_REFUSED(ResolveAxes("attribute \"axes\"", "x", x.rank, axes));
  if (axes.empty()) {
    axes.resize(x.rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  const auto has_values = [&](const char* port, int64_t count) {
    return MatchDims(op, port, {Exactly(count)}, "a vector of " + std::to_string(count))
        .has_value();
  };
  const bool has_roi = op.get_input_desc_roi().GetDataType() != DT_UNDEFINED;
  if (!has_values(has_scales ? "scales" : "sizes", std::ssize(axes)) ||
      (has_roi && !has_values("roi", 2 * std::ssize(axes)))) {
    return GRAPH_FAILED;
  }
  Dims y = x.dims;
  for (const int64_t axis : axes) y[axis] = Bounds();
  RETURN_IF_REFUSED(has_scales ? ResizeByScales(op, x, axes, y) : ResizeToSizes(op, x, axes, y));
  return op.UpdateOutputDesc("y", DescLike(x, y));
}

INFER_FUNC_REG(Resize, InferResizeOfAxes);

}  // namespace ge
