#include "graph/operator_reg.h"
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

}  // namespace ge
