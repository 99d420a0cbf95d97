#include <algorithm>

#include "proto_registry/ops/nn/windows.h"

namespace ge {

REG_OP(Conv2D)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .INPUT(filter, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .OPTIONAL_INPUT(bias, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv2D);

OPSERVE_OP_INFO(Conv2D)
    .Description(
        "Images correlated with a filter, plus a bias for each channel of y.\n"
        "data_format is \"NHWC\" or \"NCHW\", the faster one, and is also the order of strides "
        "and dilations, which are 1 for N and C. pads are the zeros at the top, bottom, left and "
        "right; four times -1 stands for TensorFlow's \"SAME\". The filter has the layout that "
        "its format states (NCHW, NHWC or HWCN), or without one HWCN beside NHWC and NCHW beside "
        "NCHW. Its N are the channels of y, and its C those of x in one of the groups. All "
        "tensors have the same dtype; int32 wraps around. offset_w is refused, as is an offset_x "
        "other than 0.")
    .WritesEveryByte()
    .CostPerElement(128);

REG_OP(Conv3D)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .INPUT(filter, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .OPTIONAL_INPUT(bias, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT32}))
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NDHWC")
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv3D);

OPSERVE_OP_INFO(Conv3D)
    .Description(
        "Volumes correlated with a filter, plus a bias for each channel of y.\n"
        "As Conv2D, with a depth before the height: data_format is \"NDHWC\" or \"NCDHW\", the "
        "filter is NCDHW, NDHWC or DHWCN, and there are six pads.")
    .WritesEveryByte()
    .CostPerElement(128);

REG_OP(Conv2DTranspose)
    .INPUT(input_size, TensorType::IndexNumberType())
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(filter, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(bias, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NHWC")
    .ATTR(output_padding, ListInt, {0, 0, 0, 0})
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv2DTranspose);

OPSERVE_OP_INFO(Conv2DTranspose)
    .Description(
        "The transpose of Conv2D, plus a bias for each channel of y.\n"
        "Each pixel of x adds a multiple of the filter to y. The attributes and the filter are "
        "those of the Conv2D from y to x, so the filter's N are the channels of x. input_size is "
        "the shape of y, or all zeros. A side of y is (side of x - 1) * stride + (side of filter "
        "- 1) * dilation + 1 - pads + output_padding, or with pads of -1, side of x * stride + "
        "output_padding. input_size may also state any other side from which that Conv2D gives "
        "the side of x.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(128);

REG_OP(Conv3DTranspose)
    .INPUT(input_size, TensorType::IndexNumberType())
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(filter, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(bias, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(offset_w, TensorType({DT_INT8}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilations, ListInt, {1, 1, 1, 1, 1})
    .ATTR(groups, Int, 1)
    .ATTR(data_format, String, "NDHWC")
    .ATTR(output_padding, ListInt, {0, 0, 0, 0, 0})
    .ATTR(offset_x, Int, 0)
    .OP_END_FACTORY_REG(Conv3DTranspose);

OPSERVE_OP_INFO(Conv3DTranspose)
    .Description(
        "The transpose of Conv3D, plus a bias for each channel of y.\n"
        "As Conv2DTranspose, with the layouts of Conv3D.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(128);

static graphStatus ReadFilter(const Operator& op, const ImageBatch& x, ImageBatch& filter) {
  const bool is_3d = x.spatial_rank() == 3;
  const Format format = op.GetInputDesc("filter").GetFormat();
  const bool follows_x = format == FORMAT_ND && x.layout[1] == 'C';
  std::string layout = is_3d ? "DHWCN" : "HWCN";
  if (follows_x || format == (is_3d ? FORMAT_NCDHW : FORMAT_NCHW)) {
    layout = is_3d ? "NCDHW" : "NCHW";
  } else if (format == (is_3d ? FORMAT_NDHWC : FORMAT_NHWC)) {
    layout = is_3d ? "NDHWC" : "NHWC";
  } else {
    REFUSE_UNLESS(format == FORMAT_ND || format == (is_3d ? FORMAT_DHWCN : FORMAT_HWCN),
                  "filter has a format that is not supported; use %s, or none",
                  is_3d ? "NCDHW, NDHWC, DHWCN" : "NCHW, NHWC, HWCN");
  }
  const Dims pattern =
      DimsOfImages({layout, Bounds(), Bounds(), Dims(x.spatial_rank(), {1, kMostWindowSetting})});
  const auto dims =
      MatchDims(op, "filter", pattern, "the axes " + layout + ", with sides in [1, 2^31)");
  if (!dims) return GRAPH_FAILED;
  filter = ImagesIn(*dims, layout);
  return CheckSameDType(op, "x", "filter");
}

static graphStatus InferConvolvedChannels(const Operator& op, const ImageBatch& filter,
                                          bool is_transposed, Bounds& channels) {
  int64_t groups = 0;
  op.GetAttr("groups", groups);
  REFUSE_UNLESS(groups >= 1 && groups <= kMostWindowSetting,
                "attribute \"groups\" is %d; use a value in [1, 2^31)", groups);
  const std::optional<Bounds> grouped =
      filter.channels.IsKnown() ? Times(filter.channels, groups) : Bounds();
  REFUSE_UNLESS(grouped && Divided(filter.count, groups),
                "%s as %s, which does not make %d groups; use an N that they divide",
                Input(op, "filter").Describe(), filter.layout, groups);
  const Bounds taken = is_transposed ? filter.count : *grouped;
  REFUSE_UNLESS(Intersect(channels, taken),
                "%s, but %s as %s, and so takes %d channels with groups of %d; make them agree",
                Input(op, "x").Describe(), Input(op, "filter").Describe(), filter.layout, taken.min,
                groups);
  channels = is_transposed ? *grouped : filter.count;
  if (op.GetInputDesc("bias").GetDataType() == DT_UNDEFINED) return GRAPH_SUCCESS;
  const std::string wanted = DimsToString({channels}) + ", one value for each channel of y";
  return MatchDims(op, "bias", {channels}, wanted) ? CheckSameDType(op, "x", "bias") : GRAPH_FAILED;
}

// Turns the sides of x into those that follow from the attributes alone.
static graphStatus SpreadSides(const Operator& op, const WindowRule& window, ImageBatch& y) {
  Integers extra;
  RETURN_IF_REFUSED(ReadSpatialList(op, "output_padding", y, 0, extra));
  for (size_t axis = 0; axis < y.spatial_rank(); ++axis) {
    Bounds& side = y.sides[axis];
    if (!side.IsKnown() || !window.kernel[axis].IsKnown()) {
      side = Bounds();
      continue;
    }
    const int64_t stride = window.strides[axis];
    REFUSE_UNLESS(side.min <= kLongestImageSide / stride,
                  "%s, too large for a stride of %d; keep sides within 2^48",
                  Input(op, "x").Describe(), stride);
    int64_t size = side.min * stride + extra[axis];
    if (window.pads[0] != kSamePads) {
      size += window.ExtentAlong(axis) - stride - window.pads[2 * axis] - window.pads[2 * axis + 1];
    }
    REFUSE_UNLESS(size >= 0 && size <= kLongestImageSide,
                  "a side of y would be %d; use attributes that make it 0 to 2^48", size);
    side = Exactly(size);
  }
  return GRAPH_SUCCESS;
}

// `y` comes with the sides of x.
static graphStatus InferTransposedSides(const Operator& op, const WindowRule& window,
                                        ImageBatch& y) {
  const Dims x_sides = y.sides;
  RETURN_IF_REFUSED(SpreadSides(op, window, y));
  const std::string wanted = "one value for each of " + y.layout;
  if (!MatchDims(op, "input_size", {Exactly(std::ssize(y.layout))}, wanted)) return GRAPH_FAILED;
  const std::optional<Integers> size = ReadIntegers(op, "input_size");
  if (!size) y.sides = Dims(y.spatial_rank());
  if (!size || *size == Integers(size->size())) return GRAPH_SUCCESS;

  Dims dims(size->size());
  std::ranges::transform(*size, dims.begin(), Exactly);
  const ImageBatch stated = ImagesIn(dims, y.layout);
  bool fits = std::ranges::min(*size) >= 0 && std::ranges::max(*size) <= kLongestImageSide &&
              Unify(y.count, stated.count) && Unify(y.channels, stated.channels);
  Dims positions = stated.sides;
  if (fits) RETURN_IF_REFUSED(window.CountPositions(positions));
  for (size_t axis = 0; axis < y.spatial_rank(); ++axis) {
    fits &=
        Intersect(y.sides[axis], stated.sides[axis]) || Intersect(positions[axis], x_sides[axis]);
  }
  REFUSE_UNLESS(fits, "input_size is %s, which does not fit x and the filter; use %s, or zeros",
                ToString(*size), DimsToString(DimsOfImages(y)));
  y.sides = stated.sides;
  return GRAPH_SUCCESS;
}

static graphStatus InferConvolution(Operator& op, size_t spatial_rank, bool is_transposed) {
  int64_t offset_x = 0;
  op.GetAttr("offset_x", offset_x);
  REFUSE_UNLESS(offset_x == 0 && op.GetInputDesc("offset_w").GetDataType() == DT_UNDEFINED,
                "offset_x and offset_w are not supported; subtract them from int32 inputs");
  ImageBatch images;
  ImageBatch filter;
  RETURN_IF_REFUSED(ReadImages(op, spatial_rank, images));
  RETURN_IF_REFUSED(ReadFilter(op, images, filter));
  WindowRule window;
  window.kernel = filter.sides;
  RETURN_IF_REFUSED(ReadSpatialList(op, "strides", images, 1, window.strides));
  RETURN_IF_REFUSED(ReadSpatialList(op, "dilations", images, 1, window.dilations));
  RETURN_IF_REFUSED(ReadWindowPads(op, images, window.pads));
  RETURN_IF_REFUSED(InferConvolvedChannels(op, filter, is_transposed, images.channels));
  RETURN_IF_REFUSED(is_transposed ? InferTransposedSides(op, window, images)
                                  : window.CountPositions(images.sides));
  return op.UpdateOutputDesc("y", DescLike(Input(op, "x"), DimsOfImages(images)));
}

IMPLEMT_COMMON_INFERFUNC(InferConv2D) { return InferConvolution(op, 2, false); }
IMPLEMT_COMMON_INFERFUNC(InferConv3D) { return InferConvolution(op, 3, false); }
IMPLEMT_COMMON_INFERFUNC(InferConv2DTranspose) { return InferConvolution(op, 2, true); }
IMPLEMT_COMMON_INFERFUNC(InferConv3DTranspose) { return InferConvolution(op, 3, true); }

COMMON_INFER_FUNC_REG(Conv2D, InferConv2D);
COMMON_INFER_FUNC_REG(Conv3D, InferConv3D);
COMMON_INFER_FUNC_REG(Conv2DTranspose, InferConv2DTranspose);
COMMON_INFER_FUNC_REG(Conv3DTranspose, InferConv3DTranspose);

}  // namespace ge
