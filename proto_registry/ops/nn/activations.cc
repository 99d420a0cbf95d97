#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Relu)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OP_END_FACTORY_REG(Relu);

OPSERVE_OP_INFO(Relu)
    .Description(
        "max(x, 0).\n"
        "NaN stays NaN, and -0 gives +0.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Relu, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(LeakyRelu)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(negative_slope, Float, 0.0)
    .OP_END_FACTORY_REG(LeakyRelu);

OPSERVE_OP_INFO(LeakyRelu)
    .Description(
        "negative_slope * x where x is negative, and x elsewhere.\n"
        "The slope is finite. The default slope of 0 makes this Relu, so that -inf gives 0.")
    .WritesEveryByte()
    .CostPerElement(1);

static graphStatus VerifyLeakyRelu(const Operator& op) {
  return CheckFiniteAttr(op, "negative_slope");
}

VERIFY_FUNC_REG(LeakyRelu, VerifyLeakyRelu);
COMMON_INFER_FUNC_REG(LeakyRelu, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Sigmoid)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Sigmoid);

OPSERVE_OP_INFO(Sigmoid)
    .Description(
        "The logistic function, 1 / (1 + e^-x).\n"
        "Results are in [0, 1]. Within 4 ULP, down to the denormals.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(Sigmoid, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Swish)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(scale, Float, 1.0)
    .OP_END_FACTORY_REG(Swish);

OPSERVE_OP_INFO(Swish)
    .Description(
        "x * sigmoid(scale * x).\n"
        "scale is finite. Where scale * x is -inf, the result is the limit: a zero with the sign "
        "of x. Within 6 ULP, down to the denormals.")
    .WritesEveryByte()
    .CostPerElement(6);

static graphStatus VerifySwish(const Operator& op) { return CheckFiniteAttr(op, "scale"); }

VERIFY_FUNC_REG(Swish, VerifySwish);
COMMON_INFER_FUNC_REG(Swish, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Softplus)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Softplus);

OPSERVE_OP_INFO(Softplus)
    .Description(
        "log(1 + e^x).\n"
        "Large elements do not overflow. Within 4 ULP, down to the denormals.")
    .WritesEveryByte()
    .CostPerElement(8);

COMMON_INFER_FUNC_REG(Softplus, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Gelu)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Gelu);

OPSERVE_OP_INFO(Gelu)
    .Description(
        "x times the standard normal distribution function of x.\n"
        "This is the erf form, not the tanh approximation. -inf gives -0. Within 8 ULP, down to "
        "the denormals.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(Gelu, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
