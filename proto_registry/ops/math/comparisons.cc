#include "proto_registry/ops/shape_rules.h"

namespace ge {

static graphStatus InferClipByValue(Operator& op) {
  RETURN_IF_REFUSED(CheckSameDType(op, "x", "clip_value_min"));
  RETURN_IF_REFUSED(CheckSameDType(op, "x", "clip_value_max"));
  return InferBroadcast(op, {"x", "clip_value_min", "clip_value_max"}, "y",
                        op.GetInputDesc("x").GetDataType());
}

static graphStatus InferSelectV2(Operator& op) {
  RETURN_IF_REFUSED(CheckSameDType(op, "then", "else"));
  return InferBroadcast(op, {"condition", "then", "else"}, "result",
                        op.GetInputDesc("then").GetDataType());
}

REG_OP(Less)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(Less);

OPSERVE_OP_INFO(Less)
    .Description(
        "Whether x1 < x2, with broadcasting.\n"
        "Both inputs have the same dtype. A comparison with NaN is false.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Less, VerifySameDType);
COMMON_INFER_FUNC_REG(Less, InferBroadcastComparison);

REG_OP(LessEqual)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(LessEqual);

OPSERVE_OP_INFO(LessEqual)
    .Description(
        "Whether x1 <= x2, with broadcasting.\n"
        "Both inputs have the same dtype. A comparison with NaN is false.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(LessEqual, VerifySameDType);
COMMON_INFER_FUNC_REG(LessEqual, InferBroadcastComparison);

REG_OP(Greater)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(Greater);

OPSERVE_OP_INFO(Greater)
    .Description(
        "Whether x1 > x2, with broadcasting.\n"
        "Both inputs have the same dtype. A comparison with NaN is false.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Greater, VerifySameDType);
COMMON_INFER_FUNC_REG(Greater, InferBroadcastComparison);

REG_OP(GreaterEqual)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(GreaterEqual);

OPSERVE_OP_INFO(GreaterEqual)
    .Description(
        "Whether x1 >= x2, with broadcasting.\n"
        "Both inputs have the same dtype. A comparison with NaN is false.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(GreaterEqual, VerifySameDType);
COMMON_INFER_FUNC_REG(GreaterEqual, InferBroadcastComparison);

REG_OP(Equal)
    .INPUT(x1, TensorType::OrdinaryType())
    .INPUT(x2, TensorType::OrdinaryType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(Equal);

OPSERVE_OP_INFO(Equal)
    .Description(
        "Whether x1 equals x2, with broadcasting.\n"
        "Both inputs have the same dtype. NaN equals nothing, and -0 equals +0.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Equal, VerifySameDType);
COMMON_INFER_FUNC_REG(Equal, InferBroadcastComparison);

REG_OP(NotEqual)
    .INPUT(x1, TensorType::OrdinaryType())
    .INPUT(x2, TensorType::OrdinaryType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(NotEqual);

OPSERVE_OP_INFO(NotEqual)
    .Description(
        "Whether x1 differs from x2, with broadcasting.\n"
        "Both inputs have the same dtype. NaN differs from everything, and -0 equals +0.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(NotEqual, VerifySameDType);
COMMON_INFER_FUNC_REG(NotEqual, InferBroadcastComparison);

REG_OP(LogicalAnd)
    .INPUT(x1, TensorType({DT_BOOL}))
    .INPUT(x2, TensorType({DT_BOOL}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(LogicalAnd);

OPSERVE_OP_INFO(LogicalAnd)
    .Description(
        "Whether x1 and x2 are both true, with broadcasting.\n"
        "Any nonzero byte is true.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(LogicalAnd, InferBroadcastComparison);

REG_OP(LogicalOr)
    .INPUT(x1, TensorType({DT_BOOL}))
    .INPUT(x2, TensorType({DT_BOOL}))
    .OUTPUT(y, TensorType({DT_BOOL}))
    .OP_END_FACTORY_REG(LogicalOr);

OPSERVE_OP_INFO(LogicalOr)
    .Description(
        "Whether x1 or x2 is true, with broadcasting.\n"
        "Any nonzero byte is true.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(LogicalOr, InferBroadcastComparison);

REG_OP(Maximum)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Maximum);

OPSERVE_OP_INFO(Maximum)
    .Description(
        "The larger of x1 and x2, with broadcasting.\n"
        "Both inputs have the same dtype. NaN in either gives NaN, and +0 is larger than -0.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Maximum, VerifySameDType);
COMMON_INFER_FUNC_REG(Maximum, InferBroadcastArithmetic);

REG_OP(Minimum)
    .INPUT(x1, TensorType::RealNumberType())
    .INPUT(x2, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Minimum);

OPSERVE_OP_INFO(Minimum)
    .Description(
        "The smaller of x1 and x2, with broadcasting.\n"
        "Both inputs have the same dtype. NaN in either gives NaN, and -0 is smaller than +0.")
    .WritesEveryByte()
    .CostPerElement(1);

VERIFY_FUNC_REG(Minimum, VerifySameDType);
COMMON_INFER_FUNC_REG(Minimum, InferBroadcastArithmetic);

REG_OP(ClipByValue)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(clip_value_min, TensorType::RealNumberType())
    .INPUT(clip_value_max, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(ClipByValue);

OPSERVE_OP_INFO(ClipByValue)
    .Description(
        "x, limited to a range, with broadcasting.\n"
        "This is Maximum(Minimum(x, clip_value_max), clip_value_min): NaN in any input gives NaN, "
        "and where the bounds cross, the lower bound wins, as in TensorFlow. All inputs have the "
        "same dtype.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ClipByValue, InferClipByValue);

REG_OP(SelectV2)
    .INPUT(condition, TensorType({DT_BOOL}))
    .INPUT(then, TensorType({TensorType::BasicType(), DT_BOOL}))
    .INPUT(else, TensorType({TensorType::BasicType(), DT_BOOL}))
    .OUTPUT(result, TensorType({TensorType::BasicType(), DT_BOOL}))
    .OP_END_FACTORY_REG(SelectV2);

OPSERVE_OP_INFO(SelectV2)
    .Description(
        "The element of then where condition is true, and of else elsewhere.\n"
        "All three inputs broadcast; then and else have the same dtype. Any nonzero byte is true.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(SelectV2, InferSelectV2);

}  // namespace ge
