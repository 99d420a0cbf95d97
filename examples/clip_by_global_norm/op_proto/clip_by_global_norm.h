#pragma once

#include "graph/operator_reg.h"

namespace ge {

// Scales N tensors of one dtype by one factor, so that their joint L2 norm is at most clip_norm:
//
//   norm = known_norm if it is given, else sqrt(sum of the squares of all elements of all x)
//   y[i] = x[i] * clip_norm / max(norm, clip_norm)
//
// known_norm and norm are scalars.
REG_OP(ClipByGlobalNorm)
    .DYNAMIC_INPUT(x, TensorType({DT_FLOAT16, DT_FLOAT}))
    .OPTIONAL_INPUT(known_norm, TensorType({DT_FLOAT}))
    .DYNAMIC_OUTPUT(y, TensorType({DT_FLOAT16, DT_FLOAT}))
    .OUTPUT(norm, TensorType({DT_FLOAT}))
    .REQUIRED_ATTR(N, Int)
    .ATTR(clip_norm, Float, 1.0F)
    .OP_END_FACTORY_REG(ClipByGlobalNorm);

}  // namespace ge
