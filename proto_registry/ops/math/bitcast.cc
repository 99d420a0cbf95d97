#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Bitcast)
    .INPUT(x, TensorType::OrdinaryType())
    .OUTPUT(y, TensorType::OrdinaryType())
    .REQUIRED_ATTR(type, Type)
    .OP_END_FACTORY_REG(Bitcast);

OPSERVE_OP_INFO(Bitcast)
    .Description(
        "The bits of each element, read as the dtype type.\n"
        "Unlike in TensorFlow, both dtypes must have the same size.")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_COMMON_INFERFUNC(InferBitcast) {
  const DataType from = Input(op, "x").dtype;
  DataType to = DT_UNDEFINED;
  op.GetAttr("type", to);
  REFUSE_UNLESS(
      TensorType::OrdinaryType().Contains(to) && GetSizeByDataType(to) == GetSizeByDataType(from),
      "attribute \"type\" is %s; use a number type or bool of the size of %s", ToString(to),
      ToString(from));
  return InferShapeOfX(op, to);
}

COMMON_INFER_FUNC_REG(Bitcast, InferBitcast);

}  // namespace ge
