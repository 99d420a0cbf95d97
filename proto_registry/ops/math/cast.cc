#include "proto_registry/ops/shape_rules.h"

namespace ge {

// dst_type is a Type, not an Int, because a bare number would be ambiguous: the wire and the
// operator API number dtypes differently.
REG_OP(Cast)
    .INPUT(x, TensorType({TensorType::RealNumberType(), DT_BOOL}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), DT_BOOL}))
    .REQUIRED_ATTR(dst_type, Type)
    .OP_END_FACTORY_REG(Cast);

OPSERVE_OP_INFO(Cast)
    .Description(
        "Each element, converted to the dtype dst_type.\n"
        "A float result is rounded once, to nearest even, and overflows to infinity. From float to "
        "integer, the fraction is dropped, the result saturates, and NaN gives 0. From integer to "
        "integer, the result wraps around. Anything but zero is true, NaN too, and true is 1.")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_COMMON_INFERFUNC(InferCast) {
  DataType dtype = DT_UNDEFINED;
  op.GetAttr("dst_type", dtype);
  REFUSE_UNLESS(dtype == DT_BOOL || TensorType::RealNumberType().Contains(dtype),
                "attribute \"dst_type\" is %s; use a float type, an integer type or bool",
                ToString(dtype));
  return InferShapeOfX(op, dtype);
}

COMMON_INFER_FUNC_REG(Cast, InferCast);

}  // namespace ge
