#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(DynamicQuantizeLinear)
    .INPUT(x, TensorType({DT_FLOAT}))
    .OUTPUT(y, TensorType({DT_UINT8}))
    .OUTPUT(scale, TensorType({DT_FLOAT}))
    .OUTPUT(zero_point, TensorType({DT_UINT8}))
    .OP_END_FACTORY_REG(DynamicQuantizeLinear);

OPSERVE_OP_INFO(DynamicQuantizeLinear)
    .Description(
        "x as bytes, on a scale that spans all its elements and 0.\n"
        "scale is that span over 255, or 1 if it is 0; zero_point is the byte for 0; and y is "
        "x / scale, rounded to even, plus zero_point. Bytes saturate, and NaN becomes 0. Any NaN "
        "in x makes scale NaN.")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_COMMON_INFERFUNC(InferDynamicQuantizeLinear) {
  RETURN_IF_REFUSED(op.UpdateOutputDesc("scale", TensorDesc(Shape(), FORMAT_ND, DT_FLOAT)));
  RETURN_IF_REFUSED(op.UpdateOutputDesc("zero_point", TensorDesc(Shape(), FORMAT_ND, DT_UINT8)));
  return InferShapeOfX(op, DT_UINT8);
}

COMMON_INFER_FUNC_REG(DynamicQuantizeLinear, InferDynamicQuantizeLinear);

}  // namespace ge
