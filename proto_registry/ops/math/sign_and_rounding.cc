#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Neg)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(Neg);

OPSERVE_OP_INFO(Neg)
    .Description(
        "-x.\n"
        "Integers wrap around: the lowest signed one stays as it is, and an unsigned x of n bits "
        "gives 2^n - x.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Neg, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Abs)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Abs);

OPSERVE_OP_INFO(Abs)
    .Description(
        "The absolute value of each element.\n"
        "The lowest signed integer wraps around to itself. complex64 gives float32 and complex128 "
        "float64, within 2 ULP and without overflow on the way; an infinite part gives inf, even "
        "beside a NaN.")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_COMMON_INFERFUNC(InferAbs) {
  const DataType dtype = op.GetInputDesc("x").GetDataType();
  if (dtype == DT_COMPLEX64) return InferShapeOfX(op, DT_FLOAT);
  return InferShapeOfX(op, dtype == DT_COMPLEX128 ? DT_DOUBLE : dtype);
}

COMMON_INFER_FUNC_REG(Abs, InferAbs);

REG_OP(Sign)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Sign);

OPSERVE_OP_INFO(Sign)
    .Description(
        "-1, 0 or 1, as each element is negative, zero or positive.\n"
        "NaN stays NaN, and -0 gives +0.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Sign, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Floor)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Floor);

OPSERVE_OP_INFO(Floor)
    .Description(
        "The largest integer that is not above each element.\n"
        "Integers, infinities and NaN stay as they are, and a zero result has the sign of x.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Floor, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Ceil)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Ceil);

OPSERVE_OP_INFO(Ceil)
    .Description(
        "The smallest integer that is not below each element.\n"
        "Integers, infinities and NaN stay as they are, and a zero result has the sign of x.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Ceil, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Round)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Round);

OPSERVE_OP_INFO(Round)
    .Description(
        "The nearest integer to each element, with ties going to the even one.\n"
        "Integers, infinities and NaN stay as they are, and a zero result has the sign of x.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Round, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
