#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(ResizeBilinearV2)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(size, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT, DT_UINT8}))
    .ATTR(align_corners, Bool, false)
    .ATTR(half_pixel_centers, Bool, false)
    .ATTR(dtype, Type, DT_FLOAT)
    .OP_END_FACTORY_REG(ResizeBilinearV2);

OPSERVE_OP_INFO(ResizeBilinearV2)
    .Description(
        "Images resized by bilinear interpolation.\n"
        "x is NHWC, unless its format is NCHW; size is the new height and width. Pixel i samples "
        "the position i * old / new; with align_corners, i * (old - 1) / (new - 1); with "
        "half_pixel_centers, (i + 0.5) * old / new - 0.5. The two cannot be combined. Positions "
        "outside the image take its edge, and there is no antialiasing. As in TensorFlow, "
        "positions and values are computed in float32 (positions on an axis of over 2^22 pixels "
        "in float64), so a value is within 8 epsilon of the largest of its four pixels, for that "
        "position. A pixel of weight 0 has no effect, even if NaN. dtype is float32, or uint8, "
        "which truncates and saturates.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(8);

REG_OP(ResizeNearestNeighborV2)
    .INPUT(x, TensorType({TensorType::BasicType(), DT_BOOL}))
    .INPUT(size, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::BasicType(), DT_BOOL}))
    .ATTR(align_corners, Bool, false)
    .ATTR(half_pixel_centers, Bool, false)
    .OP_END_FACTORY_REG(ResizeNearestNeighborV2);

OPSERVE_OP_INFO(ResizeNearestNeighborV2)
    .Description(
        "Images resized by copying the nearest pixel.\n"
        "x is NHWC, unless its format is NCHW; size is the new height and width. Pixel i copies "
        "floor(i * old / new); with align_corners, round(i * (old - 1) / (new - 1)), halves going "
        "up; with half_pixel_centers, floor((i + 0.5) * old / new). The two cannot be combined. As "
        "in TensorFlow, positions are computed in float32 (on an axis of over 2^22 pixels, in "
        "float64).")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(4);

REG_OP(CropAndResize)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(boxes, TensorType({DT_FLOAT}))
    .INPUT(box_index, TensorType::IndexNumberType())
    .INPUT(crop_size, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT}))
    .ATTR(extrapolation_value, Float, 0)
    .ATTR(method, String, "bilinear")
    .OP_END_FACTORY_REG(CropAndResize);

OPSERVE_OP_INFO(CropAndResize)
    .Description(
        "Boxes cut from images, all resized to one size.\n"
        "x is NHWC; the format NCHW is refused. boxes is [n, 4], each y1, x1, y2, x2, where 0 is "
        "the first pixel's center and 1 the last's; a reversed box flips the crop, and a "
        "coordinate that is not finite is refused. box_index is [n] and names each box's image, "
        "from the end if negative. y is [n, crop_size[0], crop_size[1], channels]. A crop samples "
        "its box evenly from corner to corner, or at its middle if the size is 1, by the method "
        "\"bilinear\" or \"nearest\". Positions outside the image give extrapolation_value. The "
        "precision is ResizeBilinearV2's.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(8);

// The dims of x, with the height and width that the input `size` gives.
static std::optional<Dims> ResizedImageDims(const Operator& op, const char* size) {
  const size_t height = op.GetInputDesc("x").GetFormat() == FORMAT_NCHW ? 2 : 1;
  Dims pattern(4);
  pattern[height].min = pattern[height + 1].min = 1;
  auto dims = MatchDims(op, "x", pattern, "images of rank 4, with a height and width of 1 or more");
  if (!dims || !MatchDims(op, size, {{2, 2}}, "two values: the height and the width")) {
    return std::nullopt;
  }
  const auto values = ReadIntegers(op, size);
  for (size_t i = 0; i < 2; ++i) {
    if (values && (*values)[i] < 1) {
      OP_LOGE("", "%s is %s; use a height and width of 1 or more", size, ToString(*values));
      return std::nullopt;
    }
    (*dims)[height + i] = values ? Exactly((*values)[i]) : pattern[height + i];
  }
  return dims;
}

static graphStatus InferResizedImages(Operator& op, bool has_both_alignments, DataType dtype) {
  REFUSE_UNLESS(!has_both_alignments,
                "attributes \"align_corners\" and \"half_pixel_centers\" are both true; use one");
  const auto dims = ResizedImageDims(op, "size");
  if (!dims) return GRAPH_FAILED;
  TensorDesc y = DescWithin(*dims, dtype);
  y.SetFormat(op.GetInputDesc("x").GetFormat());
  return op.UpdateOutputDesc("y", y);
}

IMPLEMT_INFERFUNC(ResizeBilinearV2, InferResizeBilinearV2) {
  const DataType dtype = op.get_attr_dtype();
  REFUSE_UNLESS(dtype == DT_FLOAT || dtype == DT_UINT8,
                "attribute \"dtype\" is %s; use float32 or uint8", ToString(dtype));
  return InferResizedImages(op, op.get_attr_align_corners() && op.get_attr_half_pixel_centers(),
                            dtype);
}

IMPLEMT_INFERFUNC(ResizeNearestNeighborV2, InferResizeNearestNeighborV2) {
  return InferResizedImages(op, op.get_attr_align_corners() && op.get_attr_half_pixel_centers(),
                            op.get_input_desc_x().GetDataType());
}

IMPLEMT_INFERFUNC(CropAndResize, InferCropAndResize) {
  const std::string method = op.get_attr_method();
  REFUSE_UNLESS(method == "bilinear" || method == "nearest",
                "attribute \"method\" is \"%s\"; use \"bilinear\" or \"nearest\"",
                method.substr(0, 40));
  REFUSE_UNLESS(op.get_input_desc_x().GetFormat() != FORMAT_NCHW,
                "x has the format NCHW; use NHWC");
  auto dims = ResizedImageDims(op, "crop_size");
  if (!dims) return GRAPH_FAILED;
  const auto boxes = MatchDims(op, "boxes", {Bounds(), {4, 4}}, "[n,4]");
  if (!boxes) return GRAPH_FAILED;
  const std::string wanted = DimsToString({boxes->front()}) + ", one index for each box";
  const auto count = MatchDims(op, "box_index", {boxes->front()}, wanted);
  if (!count) return GRAPH_FAILED;
  dims->front() = count->front();
  return SetY(op, dims, DT_FLOAT, op.get_input_desc_x().GetFormat());
}

INFER_FUNC_REG(ResizeBilinearV2, InferResizeBilinearV2);
INFER_FUNC_REG(ResizeNearestNeighborV2, InferResizeNearestNeighborV2);
INFER_FUNC_REG(CropAndResize, InferCropAndResize);

}  // namespace ge
