#pragma once

#include "server/model/import/onnx/lowering.h"

namespace opserve::onnx {

// As transpositions, sums and batched products, taken from left to right.
Outputs LowerEinsum(OnnxNode& n);

}  // namespace opserve::onnx
