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
        "gives NaN throughout. With half_to_float, a float16 input gives a float32 output. "
        "The error is within 8 + (max x - min x) ULP.")
    .WritesEveryByte()
    .CostPerElement(6);

static graphStatus CheckSoftmaxAxes(const Operator& op, const Input& x) {
  Integers axes;
  op.GetAttr("axes", axes);
  return x.has_rank ? ResolveAxes("attribute \"axes\"", x.name, x.rank, axes)
                    : CheckUnresolvedAxes("attribute \"axes\"", axes);
}

static graphStatus VerifySoftmaxV2(const op::SoftmaxV2& op) {
  const Input x(op, "x");
  REFUSE_UNLESS(!op.get_attr_half_to_float() || x.dtype == DT_FLOAT16,
                "attribute \"half_to_float\" is true, but x is %s; use it with float16",
                ToString(x.dtype));
  return CheckSoftmaxAxes(op, x);
}

IMPLEMT_INFERFUNC(SoftmaxV2, InferSoftmaxV2) {
  TensorDesc y = op.get_input_desc_x();
  if (op.get_attr_half_to_float()) y.SetDataType(DT_FLOAT);
  return op.update_output_desc_y(y);
}

VERIFY_FUNC_REG(SoftmaxV2, VerifySoftmaxV2);
INFER_FUNC_REG(SoftmaxV2, InferSoftmaxV2);

static graphStatus InferLogSoftmaxV2(Operator& op) {
  RETURN_IF_REFUSED(CheckSoftmaxAxes(op, Input(op, "logits")));
  return op.UpdateOutputDesc("logsoftmax", op.GetInputDesc("logits"));
}

REG_OP(LogSoftmaxV2)
    .INPUT(logits, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(logsoftmax, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(axes, ListInt, {-1})
    .OP_END_FACTORY_REG(LogSoftmaxV2);

OPSERVE_OP_INFO(LogSoftmaxV2)
    .Description(
        "The logarithm of SoftmaxV2, without its underflow.\n"
        "Several axes are normalized jointly. A group that holds NaN, +inf or nothing but -inf "
        "gives NaN throughout. The error is within 8 ULP of the result, or of 1 if that is "
        "larger.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(LogSoftmaxV2, InferLogSoftmaxV2);

}  // namespace ge
