#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(SoftmaxV2)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(axes, ListInt, {-1})
    .ATTR(half_to_float, Bool, false)
    .OP_END_FACTORY_REG(SoftmaxV2);

OPSERVE_OP_INFO(SoftmaxV2)
    .Description(
        "exp(x), scaled to sum to 1 over the given axes.\n"
        "Several axes are normalized jointly. A group that holds NaN, +inf or nothing but -inf "
        "gives NaN throughout. With half_to_float, a float16 input gives a float32 output.")
    .WritesEveryByte()
    .CostPerElement(4);

static graphStatus VerifySoftmaxV2(const op::SoftmaxV2& op) {
  const TensorDesc x = op.get_input_desc_x();
  if (op.get_attr_half_to_float() && x.GetDataType() != DT_FLOAT16) {
    OP_LOGE("SoftmaxV2", "attribute \"half_to_float\" is true, but x is %s; use it with float16",
            ToString(x.GetDataType()));
    return GRAPH_FAILED;
  }
  if (HasUnknownRank(x)) return GRAPH_SUCCESS;
  const auto rank = static_cast<int64_t>(x.GetShape().GetDimNum());
  return CheckAxes("attribute \"axes\"", op.get_attr_axes(), rank);
}

IMPLEMT_INFERFUNC(SoftmaxV2, InferSoftmaxV2) {
  TensorDesc y = op.get_input_desc_x();
  if (op.get_attr_half_to_float()) y.SetDataType(DT_FLOAT);
  return op.update_output_desc_y(y);
}

VERIFY_FUNC_REG(SoftmaxV2, VerifySoftmaxV2);
INFER_FUNC_REG(SoftmaxV2, InferSoftmaxV2);

}  // namespace ge
