#include "proto_registry/ops/shape_rules.h"

namespace ge {

IMPLEMT_COMMON_INFERFUNC(InferUnaryPredicate) { return InferShapeOfX(op, DT_BOOL); }

REG_OP(IsNan)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(IsNan);

OPSERVE_OP_INFO(IsNan)
    .Description("Whether each element is NaN.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(IsNan, InferUnaryPredicate);

REG_OP(IsInf)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(IsInf);

OPSERVE_OP_INFO(IsInf)
    .Description("Whether each element is +inf or -inf.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(IsInf, InferUnaryPredicate);

REG_OP(IsFinite)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(IsFinite);

OPSERVE_OP_INFO(IsFinite)
    .Description("Whether each element is neither infinite nor NaN.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(IsFinite, InferUnaryPredicate);

REG_OP(LogicalNot)
    .INPUT(x, TensorType({DT_BOOL}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(LogicalNot);

OPSERVE_OP_INFO(LogicalNot)
    .Description(
        "Whether each element is false.\n"
        "Any nonzero byte is true.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(LogicalNot, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
