#include <algorithm>

#include "proto_registry/ops/nn/windows.h"

namespace ge {

REG_OP(MaxPoolV3)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .OP_END_FACTORY_REG(MaxPoolV3);

OPSERVE_OP_INFO(MaxPoolV3)
    .Description(
        "The largest element of each window on images.\n"
        "data_format is \"NCHW\" or \"NHWC\", and is also the order of ksize and strides, which "
        "are 1 for N and C. padding_mode is \"CALCULATED\" for the pads at the top, bottom, left "
        "and right, or TensorFlow's \"SAME\" or \"VALID\", which refuse other pads than 0. Four "
        "pads of -1 also stand for \"SAME\". With \"CALCULATED\", ceil_mode adds a window that "
        "hangs over the end, if it starts before the padding there. With global_pooling the "
        "window is the whole image, whatever those say. Any NaN gives NaN, and a window with only "
        "padding gives -inf.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(AvgPoolV2)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .ATTR(padding_mode, String, "CALCULATED")
    .ATTR(pads, ListInt, {0, 0, 0, 0})
    .ATTR(data_format, String, "NCHW")
    .ATTR(global_pooling, Bool, false)
    .ATTR(ceil_mode, Bool, false)
    .ATTR(exclusive, Bool, true)
    .OP_END_FACTORY_REG(AvgPoolV2);

OPSERVE_OP_INFO(AvgPoolV2)
    .Description(
        "The mean of each window on images.\n"
        "The windows are those of MaxPoolV3. Unless exclusive, the padding counts as zeros; what "
        "hangs over the padding never counts. Sums are taken in float64. The mean of nothing is "
        "NaN.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(MaxPool3DWithArgmax)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(argmax, TensorType({DT_INT64}))
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilation, ListInt, {1, 1, 1, 1, 1})
    .ATTR(ceil_mode, Bool, false)
    .ATTR(data_format, String, "NDHWC")
    .OP_END_FACTORY_REG(MaxPool3DWithArgmax);

OPSERVE_OP_INFO(MaxPool3DWithArgmax)
    .Description(
        "The largest element of each window on volumes, and where it is.\n"
        "As MaxPoolV3, with a depth before the height: data_format is \"NDHWC\" or \"NCDHW\", and "
        "there are six pads. dilation spaces out the elements of a window. argmax is (d * height "
        "+ h) * width + w for the first NaN or the first of the largest, and -1 for a window "
        "with only padding.")
    .WritesEveryByte()
    .CostPerElement(128);

REG_OP(AvgPool3D)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(ksize, ListInt)
    .REQUIRED_ATTR(strides, ListInt)
    .REQUIRED_ATTR(pads, ListInt)
    .ATTR(dilation, ListInt, {1, 1, 1, 1, 1})
    .ATTR(ceil_mode, Bool, false)
    .ATTR(count_include_pad, Bool, true)
    .ATTR(divisor_override, Int, 0)
    .ATTR(data_format, String, "NDHWC")
    .OP_END_FACTORY_REG(AvgPool3D);

OPSERVE_OP_INFO(AvgPool3D)
    .Description(
        "The mean of each window on volumes.\n"
        "As AvgPoolV2, with the windows of MaxPool3DWithArgmax. With count_include_pad, the "
        "padding counts as zeros. A divisor_override other than 0 divides each sum, in place of "
        "the count.")
    .WritesEveryByte()
    .CostPerElement(64);

static graphStatus ReadPoolWindow(const Operator& op, const ImageBatch& x, WindowRule& window) {
  Integers ksize;
  RETURN_IF_REFUSED(ReadSpatialList(op, "ksize", x, 1, ksize));
  window.kernel.resize(ksize.size());
  std::ranges::transform(ksize, window.kernel.begin(), Exactly);
  op.GetAttr("ceil_mode", window.rounds_up);
  RETURN_IF_REFUSED(ReadSpatialList(op, "strides", x, 1, window.strides));
  return ReadWindowPads(op, x, window.pads);
}

IMPLEMT_COMMON_INFERFUNC(InferImagePool) {
  ImageBatch images;
  RETURN_IF_REFUSED(ReadImages(op, 2, images));
  bool is_global = false;
  op.GetAttr("global_pooling", is_global);
  std::string mode;
  op.GetAttr("padding_mode", mode);
  REFUSE_UNLESS(mode == "CALCULATED" || mode == "SAME" || mode == "VALID",
                "attribute \"padding_mode\" is \"%s\"; use \"CALCULATED\", \"SAME\" or \"VALID\"",
                mode.substr(0, 40));
  if (is_global) {
    images.sides = {Exactly(1), Exactly(1)};
  } else {
    WindowRule window;
    window.dilations = {1, 1};
    RETURN_IF_REFUSED(ReadPoolWindow(op, images, window));
    REFUSE_UNLESS(mode == "CALCULATED" || window.pads == Integers(4),
                  "attribute \"pads\" is %s, but \"padding_mode\" is \"%s\"; use \"CALCULATED\"",
                  ToString(window.pads), mode);
    if (mode == "SAME") window.pads.assign(4, kSamePads);
    window.rounds_up &= mode == "CALCULATED";
    RETURN_IF_REFUSED(window.CountPositions(images.sides));
  }
  return op.UpdateOutputDesc("y", DescLike(Input(op, "x"), DimsOfImages(images)));
}

IMPLEMT_COMMON_INFERFUNC(InferVolumePool) {
  ImageBatch images;
  WindowRule window;
  RETURN_IF_REFUSED(ReadImages(op, 3, images));
  RETURN_IF_REFUSED(ReadPoolWindow(op, images, window));
  RETURN_IF_REFUSED(ReadSpatialList(op, "dilation", images, 1, window.dilations));
  RETURN_IF_REFUSED(window.CountPositions(images.sides));
  return op.UpdateOutputDesc("y", DescLike(Input(op, "x"), DimsOfImages(images)));
}

IMPLEMT_COMMON_INFERFUNC(InferMaxPool3DWithArgmax) {
  RETURN_IF_REFUSED(InferVolumePool(op));
  TensorDesc argmax = op.GetOutputDesc("y");
  argmax.SetDataType(DT_INT64);
  return op.UpdateOutputDesc("argmax", argmax);
}

COMMON_INFER_FUNC_REG(MaxPoolV3, InferImagePool);
COMMON_INFER_FUNC_REG(AvgPoolV2, InferImagePool);
COMMON_INFER_FUNC_REG(MaxPool3DWithArgmax, InferMaxPool3DWithArgmax);
COMMON_INFER_FUNC_REG(AvgPool3D, InferVolumePool);

}  // namespace ge
