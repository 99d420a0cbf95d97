#include "proto_registry/ops/image/choices.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(ROIAlign)
    .INPUT(features, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(rois, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OPTIONAL_INPUT(rois_n, TensorType({DT_INT32}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(spatial_scale, Float)
    .REQUIRED_ATTR(pooled_height, Int)
    .REQUIRED_ATTR(pooled_width, Int)
    .ATTR(sample_num, Int, 2)
    .ATTR(roi_end_mode, Int, 1)
    .ATTR(pool_mode, String, "avg")
    .OP_END_FACTORY_REG(ROIAlign);

OPSERVE_OP_INFO(ROIAlign)
    .Description(
        "Regions of images, each cut into bins that are sampled bilinearly.\n"
        "features is NCHW. rois is [n, 5] of the same dtype: the index of an image, then x1, y1, "
        "x2, y2, which spatial_scale turns into pixels. y is [n, C, pooled_height, pooled_width]. "
        "A roi_end_mode of 0 or 1 is added to x2 and y2 before scaling, and a region is then at "
        "least one pixel each way; 2 instead moves it back by half a pixel. A bin has sample_num "
        "samples each way, at most 64, or with 0 its size rounded up. Those over a pixel outside "
        "the image are 0. pool_mode \"avg\" takes their mean, and \"max\", as in ONNX, the "
        "largest of their weighted pixels. rois_n is refused, as is a coordinate that is not "
        "finite.")
    .WritesEveryByte()
    .CostPerElement(1024);

REG_OP(MaxRoiPool)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(rois, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .REQUIRED_ATTR(pooled_shape, ListInt)
    .ATTR(spatial_scale, Float, 1)
    .OP_END_FACTORY_REG(MaxRoiPool);

OPSERVE_OP_INFO(MaxRoiPool)
    .Description(
        "Regions of images, each cut into bins of which the largest pixel is taken.\n"
        "x and rois are as in ROIAlign, and pooled_shape is the height and width of y. The scaled "
        "corners are rounded, halves away from zero, and both belong to the region. A bin has "
        "every pixel that it touches; one without any gives 0. Any NaN gives NaN.")
    .WritesEveryByte()
    .CostPerElement(64);

static graphStatus InferPooledRegions(Operator& op, const char* port, const Integers& bins) {
  const Input x(op, port);
  REFUSE_UNLESS(x.format != FORMAT_NHWC, "%s has the format NHWC; use NCHW", port);
  REFUSE_UNLESS(bins.size() == 2 && bins[0] >= 1 && bins[1] >= 1,
                "the pooled shape is %s; use a height and width of 1 or more", ToString(bins));
  RETURN_IF_REFUSED(CheckFiniteAttr(op, "spatial_scale"));
  RETURN_IF_REFUSED(CheckSameDType(op, port, "rois"));
  const Bounds side = {1, Bounds::kUnbounded};
  const auto images = MatchDims(op, port, {Bounds(), Bounds(), side, side},
                                "images of rank 4, with a height and width of 1 or more");
  if (!images) return GRAPH_FAILED;
  const auto rois = MatchDims(op, "rois", {Bounds(), Exactly(5)}, "[n,5]");
  if (!rois) return GRAPH_FAILED;
  return op.UpdateOutputDesc(
      "y", DescLike(x, Dims{rois->front(), (*images)[1], Exactly(bins[0]), Exactly(bins[1])}));
}

IMPLEMT_INFERFUNC(ROIAlign, InferROIAlign) {
  REFUSE_UNLESS(op.get_input_desc_rois_n().GetDataType() == DT_UNDEFINED,
                "rois_n is not supported; name each region's image in rois");
  const int64_t samples = op.get_attr_sample_num();
  REFUSE_UNLESS(samples >= 0 && samples <= 64, "attribute \"sample_num\" is %d; use 0 to 64",
                samples);
  const int64_t end_mode = op.get_attr_roi_end_mode();
  REFUSE_UNLESS(end_mode >= 0 && end_mode <= 2, "attribute \"roi_end_mode\" is %d; use 0, 1 or 2",
                end_mode);
  RETURN_IF_REFUSED(CheckChoiceAttr(op, "pool_mode", {"avg", "max"}));
  return InferPooledRegions(op, "features",
                            {op.get_attr_pooled_height(), op.get_attr_pooled_width()});
}

IMPLEMT_INFERFUNC(MaxRoiPool, InferMaxRoiPool) {
  return InferPooledRegions(op, "x", op.get_attr_pooled_shape());
}

INFER_FUNC_REG(ROIAlign, InferROIAlign);
INFER_FUNC_REG(MaxRoiPool, InferMaxRoiPool);

}  // namespace ge
