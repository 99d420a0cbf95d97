// What the operators from one input x to one output y share.
#pragma once

#include <cmath>

#include "graph/operator_reg.h"

namespace ge {

// y is like x, but for its dtype.
inline graphStatus InferShapeOfX(Operator& op, DataType dtype) {
  TensorDesc y = op.GetInputDesc("x");
  y.SetDataType(dtype);
  return op.UpdateOutputDesc("y", y);
}

// For a Float attribute. Logs why it fails.
inline graphStatus CheckFiniteAttr(const Operator& op, const char* name) {
  float value = 0;
  op.GetAttr(name, value);
  if (std::isfinite(value)) return GRAPH_SUCCESS;
  OP_LOGE("", "attribute \"%s\" is %g; use a finite number", name, value);
  return GRAPH_FAILED;
}

}  // namespace ge
