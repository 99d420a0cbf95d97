#include "proto_registry/ops/image/choices.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(GridSampler2D)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(grid, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(interpolation_mode, String, "bilinear")
    .ATTR(padding_mode, String, "zeros")
    .ATTR(align_corners, Bool, false)
    .OP_END_FACTORY_REG(GridSampler2D);

OPSERVE_OP_INFO(GridSampler2D)
    .Description(
        "Images interpolated at the points of a grid.\n"
        "x is NCHW, grid is [N, height, width, 2] of any float dtype, and y is [N, C, height, "
        "width]. A point is (x, y), where -1 and 1 are the image's edges, or with align_corners "
        "the centers of its outer pixels. interpolation_mode is \"bilinear\", \"nearest\", with "
        "ties going to the even pixel, or \"bicubic\". padding_mode says what the pixels outside "
        "are: \"zeros\", \"border\" or \"reflection\". A pixel of weight 0 has no effect, and a "
        "point with a NaN gives NaN.")
    .WritesEveryByte()
    .CostPerElement(64);

REG_OP(GridSampler3D)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(grid, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(interpolation_mode, String, "bilinear")
    .ATTR(padding_mode, String, "zeros")
    .ATTR(align_corners, Bool, false)
    .OP_END_FACTORY_REG(GridSampler3D);

OPSERVE_OP_INFO(GridSampler3D)
    .Description(
        "Volumes interpolated at the points of a grid.\n"
        "As GridSampler2D, with a depth before the height: x is NCDHW, and a point is (x, y, z).")
    .WritesEveryByte()
    .CostPerElement(256);

static graphStatus InferGridSampler(Operator& op, int64_t spatial_rank) {
  RETURN_IF_REFUSED(CheckChoiceAttr(op, "interpolation_mode", {"bilinear", "nearest", "bicubic"}));
  RETURN_IF_REFUSED(CheckChoiceAttr(op, "padding_mode", {"zeros", "border", "reflection"}));
  const Input x(op, "x");
  REFUSE_UNLESS(x.format != FORMAT_NHWC && x.format != FORMAT_NDHWC,
                "x has a format with the channels last; put them before the spatial axes");
  const std::string rank = std::to_string(spatial_rank + 2);
  Dims pattern(spatial_rank + 2, {1, Bounds::kUnbounded});
  pattern[0] = pattern[1] = Bounds();
  const auto images = MatchDims(op, "x", pattern, "rank " + rank + ", with sides of 1 or more");
  if (!images) return GRAPH_FAILED;
  pattern.assign(pattern.size(), Bounds());
  pattern.front() = images->front();
  pattern.back() = Exactly(spatial_rank);
  auto dims =
      MatchDims(op, "grid", pattern, DimsToString(pattern) + ", with points for each image");
  if (!dims) return GRAPH_FAILED;
  dims->pop_back();
  dims->insert(dims->begin() + 1, (*images)[1]);
  return op.UpdateOutputDesc("y", DescLike(x, dims));
}

IMPLEMT_COMMON_INFERFUNC(InferGridSampler2D) { return InferGridSampler(op, 2); }
IMPLEMT_COMMON_INFERFUNC(InferGridSampler3D) { return InferGridSampler(op, 3); }

COMMON_INFER_FUNC_REG(GridSampler2D, InferGridSampler2D);
COMMON_INFER_FUNC_REG(GridSampler3D, InferGridSampler3D);

}  // namespace ge
