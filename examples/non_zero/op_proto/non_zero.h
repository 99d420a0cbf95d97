#pragma once

#include "graph/operator_reg.h"

namespace ge {

// y[i] is the index of the i-th nonzero element of x, in row-major order, so y has the shape
// [nonzero elements, rank of x]. NaN is nonzero.
REG_OP(NonZeroCust)
    .INPUT(x, TensorType({DT_BOOL, DT_INT32, DT_INT64, DT_FLOAT16, DT_FLOAT, DT_DOUBLE}))
    .OUTPUT(y, TensorType({DT_INT64}))
    .OP_END_FACTORY_REG(NonZeroCust);

}  // namespace ge
