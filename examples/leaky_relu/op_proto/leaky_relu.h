#pragma once

#include "graph/operator_reg.h"

namespace ge {

// y = negative_slope * x where x is negative, and x elsewhere.
REG_OP(LeakyReluCust)
    .INPUT(x, TensorType({DT_FLOAT16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_FLOAT16, DT_FLOAT, DT_DOUBLE}))
    .ATTR(negative_slope, Float, 0.01F)
    .OP_END_FACTORY_REG(LeakyReluCust);

}  // namespace ge
