#include <algorithm>
#include <variant>

#include "core/element.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(NonMaxSuppressionV3)
    .INPUT(boxes, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(scores, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(max_output_size, TensorType::IndexNumberType())
    .INPUT(iou_threshold, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(score_threshold, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(selected_indices, TensorType({DT_INT32}))
    .OP_END_FACTORY_REG(NonMaxSuppressionV3);

OPSERVE_OP_INFO(NonMaxSuppressionV3)
    .Description(
        "The indices of the best-scoring boxes that do not overlap a better one too much.\n"
        "boxes is [n, 4], each y1, x1, y2, x2 along either diagonal, and scores is [n] of the "
        "same dtype. Boxes with a score above score_threshold are taken from the highest score "
        "down, the lower index first on a tie, up to max_output_size. One is dropped if its "
        "intersection over union with a box already taken is above iou_threshold, which is in "
        "[0, 1]. A NaN score is never taken. A box with no area, or a coordinate that is not "
        "finite, overlaps nothing. The arithmetic and the thresholds are float32, or float64 for "
        "such boxes; areas beyond that range are measured in a wider type. Only the sorting uses "
        "several threads.")
    .Set("subTypeOfInferShape", "3")
    .WritesEveryByte()
    .CostPerElement(64);

IMPLEMT_INFERFUNC(NonMaxSuppressionV3, InferNonMaxSuppressionV3) {
  RETURN_IF_REFUSED(CheckSameDType(op, "boxes", "scores"));
  for (const char* input : {"max_output_size", "iou_threshold", "score_threshold"}) {
    RETURN_IF_REFUSED(CheckOneElement(op, input));
  }
  if (Tensor tensor; op.GetInputConstData("iou_threshold", tensor) == GRAPH_SUCCESS) {
    const double threshold = std::get<double>(
        opserve::LoadElement(static_cast<opserve::DType>(tensor.GetTensorDesc().GetDataType()),
                             reinterpret_cast<const std::byte*>(tensor.GetData())));
    REFUSE_UNLESS(threshold >= 0 && threshold <= 1, "iou_threshold is %g; use a value in [0, 1]",
                  threshold);
  }
  const auto boxes = MatchDims(op, "boxes", {{0, INT32_MAX}, {4, 4}}, "[n,4], with n below 2^31");
  if (!boxes) return GRAPH_FAILED;
  const std::string wanted = DimsToString({boxes->front()}) + ", one score for each box";
  const auto scores = MatchDims(op, "scores", {boxes->front()}, wanted);
  if (!scores) return GRAPH_FAILED;

  Bounds limit;
  RETURN_IF_REFUSED(ReadDim(op, "max_output_size", limit));
  const int64_t most = std::min(scores->front().max, limit.max);
  return op.update_output_desc_selected_indices(DescOfDynamicVector({0, most}, DT_INT32));
}

INFER_FUNC_REG(NonMaxSuppressionV3, InferNonMaxSuppressionV3);

}  // namespace ge
