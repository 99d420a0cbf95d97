#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Add)
    .INPUT(x1, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(x2, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(Add);

OPSERVE_OP_INFO(Add)
    .Description(
        "x1 + x2, with broadcasting.\n"
        "Both inputs have the same dtype. Integers wrap around on overflow.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Add, VerifySameDType);
COMMON_INFER_FUNC_REG(Add, InferBroadcastArithmetic);

REG_OP(Sub)
    .INPUT(x1, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(x2, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(Sub);

OPSERVE_OP_INFO(Sub)
    .Description(
        "x1 - x2, with broadcasting.\n"
        "Both inputs have the same dtype. Integers wrap around on overflow.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Sub, VerifySameDType);
COMMON_INFER_FUNC_REG(Sub, InferBroadcastArithmetic);

REG_OP(Mul)
    .INPUT(x1, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(x2, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OP_END_FACTORY_REG(Mul);

OPSERVE_OP_INFO(Mul)
    .Description(
        "x1 * x2, with broadcasting.\n"
        "Both inputs have the same dtype. Integers wrap around on overflow. A complex product is "
        "(ac - bd) + (ad + bc)i, with no special care for infinities.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Mul, VerifySameDType);
COMMON_INFER_FUNC_REG(Mul, InferBroadcastArithmetic);

REG_OP(RealDiv)
    .INPUT(x1, TensorType::UnaryDataType())
    .INPUT(x2, TensorType::UnaryDataType())
    .OUTPUT(y, TensorType::UnaryDataType())
    .OP_END_FACTORY_REG(RealDiv);

OPSERVE_OP_INFO(RealDiv)
    .Description(
        "x1 / x2, with broadcasting.\n"
        "Both inputs have the same dtype. Dividing by zero gives an infinity or NaN. Complex "
        "numbers are divided as in C, without needless overflow. For integers, use FloorDiv.")
    .WritesEveryByte()
    .CostPerElement(8);

VERIFY_FUNC_REG(RealDiv, VerifySameDType);
COMMON_INFER_FUNC_REG(RealDiv, InferBroadcastArithmetic);

REG_OP(FloorDiv)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(FloorDiv);

OPSERVE_OP_INFO(FloorDiv)
    .Description(
        "x1 / x2, rounded down, with broadcasting.\n"
        "Both inputs have the same dtype. For floats this is the floor of the rounded quotient, "
        "as in TensorFlow: 1 / 0.1 gives 10, where NumPy gives 9. An integer divisor of 0 is "
        "refused, and the lowest integer over -1 wraps around to itself.")
    .WritesEveryByte()
    .CostPerElement(6);

VERIFY_FUNC_REG(FloorDiv, VerifySameDType);
COMMON_INFER_FUNC_REG(FloorDiv, InferBroadcastArithmetic);

REG_OP(FloorMod)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(FloorMod);

OPSERVE_OP_INFO(FloorMod)
    .Description(
        "The remainder of x1 / x2 rounded down, with broadcasting.\n"
        "Both inputs have the same dtype. The result has the sign of x2, but a float zero has "
        "that of x1. Floats are correctly rounded, and give NaN if x2 is 0 or x1 is infinite. An "
        "integer divisor of 0 is refused.")
    .WritesEveryByte()
    .CostPerElement(64);

VERIFY_FUNC_REG(FloorMod, VerifySameDType);
COMMON_INFER_FUNC_REG(FloorMod, InferBroadcastArithmetic);

REG_OP(Pow)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Pow);

OPSERVE_OP_INFO(Pow)
    .Description(
        "x1 to the power x2, with broadcasting.\n"
        "Both inputs have the same dtype. Floats are within 2 ULP, with C's special values: 0 to "
        "the power 0 is 1, and a negative number to a fractional power is NaN. Integers wrap "
        "around on overflow, and a negative integer exponent is refused.")
    .WritesEveryByte()
    .CostPerElement(32);

VERIFY_FUNC_REG(Pow, VerifySameDType);
COMMON_INFER_FUNC_REG(Pow, InferBroadcastArithmetic);

}  // namespace ge
