#include "graph/operator_reg.h"

namespace ge {

REG_OP(Acos)
    .INPUT(x, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE}))
    .OP_END_FACTORY_REG(Acos);

OPSERVE_OP_INFO(Acos)
    .Description(
        "The arc cosine of each element, in radians.\n"
        "Results are in [0, pi]. An element outside [-1, 1] gives NaN.")
    .WritesEveryByte()
    .CostPerElement(2);

COMMON_INFER_FUNC_REG(Acos, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

}  // namespace ge
