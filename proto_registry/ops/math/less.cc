#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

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

}  // namespace ge
