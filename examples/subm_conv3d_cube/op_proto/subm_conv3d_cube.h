#pragma once

#include "graph/operator_reg.h"

namespace ge {

// Submanifold 3D convolution, with stride 1 and zero padding. y is zero at each site where all
// channels of x are, so sparse data stays as sparse.
//
//   x       [N, D, H, W, in channels]
//   filter  [depth, height, width, in channels, out channels]; the first three are odd
//   y       [N, D, H, W, out channels]
//
// is_first has no effect; see examples/README.md.
REG_OP(SubMConv3dCube)
    .INPUT(x, TensorType({DT_FLOAT16}))
    .INPUT(filter, TensorType({DT_FLOAT16}))
    .OUTPUT(y, TensorType({DT_FLOAT16}))
    .ATTR(is_first, Bool, false)
    .OP_END_FACTORY_REG(SubMConv3dCube);

}  // namespace ge
