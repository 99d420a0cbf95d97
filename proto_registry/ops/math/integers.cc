#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(BitwiseAnd)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(BitwiseAnd);

OPSERVE_OP_INFO(BitwiseAnd)
    .Description(
        "The bits that both x1 and x2 have, with broadcasting.\n"
        "Both inputs have the same dtype.")
    .WritesEveryByte()
    .CostPerElement(4);

VERIFY_FUNC_REG(BitwiseAnd, VerifySameDType);
COMMON_INFER_FUNC_REG(BitwiseAnd, InferBroadcastArithmetic);

REG_OP(BitwiseOr)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(BitwiseOr);

OPSERVE_OP_INFO(BitwiseOr)
    .Description(
        "The bits that x1 or x2 has, with broadcasting.\n"
        "Both inputs have the same dtype.")
    .WritesEveryByte()
    .CostPerElement(4);

VERIFY_FUNC_REG(BitwiseOr, VerifySameDType);
COMMON_INFER_FUNC_REG(BitwiseOr, InferBroadcastArithmetic);

REG_OP(BitwiseXor)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(BitwiseXor);

OPSERVE_OP_INFO(BitwiseXor)
    .Description(
        "The bits in which x1 and x2 differ, with broadcasting.\n"
        "Both inputs have the same dtype.")
    .WritesEveryByte()
    .CostPerElement(4);

VERIFY_FUNC_REG(BitwiseXor, VerifySameDType);
COMMON_INFER_FUNC_REG(BitwiseXor, InferBroadcastArithmetic);

REG_OP(LeftShift)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(LeftShift);

OPSERVE_OP_INFO(LeftShift)
    .Description(
        "x1, shifted left by x2 bits, with broadcasting.\n"
        "Both inputs have the same dtype. Bits that leave are lost. A count that is negative, or "
        "not below the number of bits, gives 0.")
    .WritesEveryByte()
    .CostPerElement(8);

VERIFY_FUNC_REG(LeftShift, VerifySameDType);
COMMON_INFER_FUNC_REG(LeftShift, InferBroadcastArithmetic);

REG_OP(RightShift)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(RightShift);

OPSERVE_OP_INFO(RightShift)
    .Description(
        "x1, shifted right by x2 bits, with broadcasting.\n"
        "Both inputs have the same dtype. A signed x1 keeps its sign. A count that is negative, or "
        "not below the number of bits, shifts all of them out, which leaves 0 or -1.")
    .WritesEveryByte()
    .CostPerElement(8);

VERIFY_FUNC_REG(RightShift, VerifySameDType);
COMMON_INFER_FUNC_REG(RightShift, InferBroadcastArithmetic);

REG_OP(TruncateDiv)
    .INPUT(x1, TensorType::IntegerDataType())
    .INPUT(x2, TensorType::IntegerDataType())
    .OUTPUT(y, TensorType::IntegerDataType())
    .OP_END_FACTORY_REG(TruncateDiv);

OPSERVE_OP_INFO(TruncateDiv)
    .Description(
        "x1 / x2 for integers, rounded toward zero, with broadcasting.\n"
        "Both inputs have the same dtype. A divisor of 0 is refused, and the lowest integer over "
        "-1 wraps around to itself.")
    .WritesEveryByte()
    .CostPerElement(32);

VERIFY_FUNC_REG(TruncateDiv, VerifySameDType);
COMMON_INFER_FUNC_REG(TruncateDiv, InferBroadcastArithmetic);

}  // namespace ge
