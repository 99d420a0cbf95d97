#include "proto_registry/ops/shape_rules.h"

namespace ge {

static graphStatus InferScanAlongAxis(Operator& op) {
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadAxis(op, "axis", Input(op, "x"), axis));
  return opserve::InferSameAs(op, "x", "y");
}

REG_OP(Cumprod)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .ATTR(exclusive, Bool, false)
    .ATTR(reverse, Bool, false)
    .OP_END_FACTORY_REG(Cumprod);

OPSERVE_OP_INFO(Cumprod)
    .Description(
        "The running product along an axis.\n"
        "With exclusive, each product starts from 1 and leaves out its own element; with reverse, "
        "products run from the end. Floats are multiplied in order, in float64. Integers wrap "
        "around on overflow. Each line along the axis runs on one thread.")
    .WritesEveryByte()
    .CostPerElement(64);

COMMON_INFER_FUNC_REG(Cumprod, InferScanAlongAxis);

REG_OP(CumulativeLogsumexp)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(exclusive, Bool, false)
    .ATTR(reverse, Bool, false)
    .OP_END_FACTORY_REG(CumulativeLogsumexp);

OPSERVE_OP_INFO(CumulativeLogsumexp)
    .Description(
        "The logarithm of the running sum of e^x along an axis, without overflow.\n"
        "With exclusive, each sum leaves out its own element, so the first result is -inf; with "
        "reverse, sums run from the end. From a NaN on, results are NaN. Terms are added in order, "
        "in float64. Each line along the axis runs on one thread.")
    .WritesEveryByte()
    .CostPerElement(128);

COMMON_INFER_FUNC_REG(CumulativeLogsumexp, InferScanAlongAxis);

}  // namespace ge
