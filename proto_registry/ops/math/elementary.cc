#include "proto_registry/ops/shape_rules.h"

namespace ge {

static graphStatus VerifyBaseAndLine(const Operator& op) {
  for (const char* name : {"base", "scale", "shift"}) {
    RETURN_IF_REFUSED(CheckFiniteAttr(op, name));
  }
  float base = 0;
  op.GetAttr("base", base);
  REFUSE_UNLESS(base > 0 || base == -1,
                "attribute \"base\" is %g; use a positive number, or -1 for e", base);
  return GRAPH_SUCCESS;
}

REG_OP(Acos)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Acos);

OPSERVE_OP_INFO(Acos)
    .Description(
        "The arc cosine of each element, in radians.\n"
        "Results are in [0, pi]. An element outside [-1, 1] gives NaN. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(4);

COMMON_INFER_FUNC_REG(Acos, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Asin)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Asin);

OPSERVE_OP_INFO(Asin)
    .Description(
        "The arc sine of each element, in radians.\n"
        "Results are in [-pi/2, pi/2]. An element outside [-1, 1] gives NaN. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(5);

COMMON_INFER_FUNC_REG(Asin, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Atan)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Atan);

OPSERVE_OP_INFO(Atan)
    .Description(
        "The arc tangent of each element, in radians.\n"
        "Results are in [-pi/2, pi/2]. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(5);

COMMON_INFER_FUNC_REG(Atan, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Cos)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Cos);

OPSERVE_OP_INFO(Cos)
    .Description(
        "The cosine of each element, an angle in radians.\n"
        "An infinity gives NaN. Within 4 ULP, however large the angle.")
    .WritesEveryByte()
    .CostPerElement(8);

COMMON_INFER_FUNC_REG(Cos, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Sin)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Sin);

OPSERVE_OP_INFO(Sin)
    .Description(
        "The sine of each element, an angle in radians.\n"
        "An infinity gives NaN. Within 4 ULP, however large the angle.")
    .WritesEveryByte()
    .CostPerElement(8);

COMMON_INFER_FUNC_REG(Sin, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Tan)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Tan);

OPSERVE_OP_INFO(Tan)
    .Description(
        "The tangent of each element, an angle in radians.\n"
        "An infinity gives NaN. Within 4 ULP, however large the angle.")
    .WritesEveryByte()
    .CostPerElement(8);

COMMON_INFER_FUNC_REG(Tan, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Tanh)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Tanh);

OPSERVE_OP_INFO(Tanh)
    .Description(
        "The hyperbolic tangent of each element.\n"
        "Results are in [-1, 1]. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(Tanh, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Erf)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Erf);

OPSERVE_OP_INFO(Erf)
    .Description(
        "The error function of each element.\n"
        "Results are in [-1, 1]. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(8);

COMMON_INFER_FUNC_REG(Erf, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Exp)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(base, Float, -1.0)
    .ATTR(scale, Float, 1.0)
    .ATTR(shift, Float, 0.0)
    .OP_END_FACTORY_REG(Exp);

OPSERVE_OP_INFO(Exp)
    .Description(
        "base^(scale * x + shift); by default, e^x.\n"
        "base is positive, or -1 for e, and all attributes are finite. With base 1, an element "
        "that is not finite gives NaN. Within 4 ULP with any attributes, since the exponent is not "
        "rounded.")
    .WritesEveryByte()
    .CostPerElement(6);

VERIFY_FUNC_REG(Exp, VerifyBaseAndLine);
COMMON_INFER_FUNC_REG(Exp, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Expm1)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Expm1);

OPSERVE_OP_INFO(Expm1)
    .Description(
        "e^x - 1, without cancellation near zero.\n"
        "-inf gives -1. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(Expm1, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Log)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(base, Float, -1.0)
    .ATTR(scale, Float, 1.0)
    .ATTR(shift, Float, 0.0)
    .OP_END_FACTORY_REG(Log);

OPSERVE_OP_INFO(Log)
    .Description(
        "The logarithm of scale * x + shift; by default, the natural logarithm of x.\n"
        "base is positive and not 1, or -1 for e, and all attributes are finite. The logarithm of "
        "zero is infinite, and that of a negative number is NaN. Within 4 ULP by default and 6 "
        "with other attributes; scale * x + shift is not rounded and cannot overflow.")
    .WritesEveryByte()
    .CostPerElement(16);

static graphStatus VerifyLog(const op::Log& op) {
  REFUSE_UNLESS(op.get_attr_base() != 1,
                "attribute \"base\" is 1; use another positive number, or -1 for e");
  return VerifyBaseAndLine(op);
}

VERIFY_FUNC_REG(Log, VerifyLog);
COMMON_INFER_FUNC_REG(Log, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Log1p)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Log1p);

OPSERVE_OP_INFO(Log1p)
    .Description(
        "The natural logarithm of 1 + x, without cancellation near zero.\n"
        "-1 gives -inf, and an element below it NaN. Within 4 ULP.")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(Log1p, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Sqrt)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Sqrt);

OPSERVE_OP_INFO(Sqrt)
    .Description(
        "The square root of each element.\n"
        "A negative element gives NaN, and -0 gives -0. Correctly rounded.")
    .WritesEveryByte()
    .CostPerElement(3);

COMMON_INFER_FUNC_REG(Sqrt, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Rsqrt)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Rsqrt);

OPSERVE_OP_INFO(Rsqrt)
    .Description(
        "1 / sqrt(x).\n"
        "A negative element gives NaN, and a zero gives the infinity of its sign. Within 2 ULP.")
    .WritesEveryByte()
    .CostPerElement(4);

COMMON_INFER_FUNC_REG(Rsqrt, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Reciprocal)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Reciprocal);

OPSERVE_OP_INFO(Reciprocal)
    .Description(
        "1 / x.\n"
        "A zero gives the infinity of its sign. Correctly rounded.")
    .WritesEveryByte()
    .CostPerElement(3);

COMMON_INFER_FUNC_REG(Reciprocal, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
