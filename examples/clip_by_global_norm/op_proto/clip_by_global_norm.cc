#include "clip_by_global_norm.h"

#include <cmath>

namespace ge {

IMPLEMT_VERIFIER(ClipByGlobalNorm, VerifyClipByGlobalNorm) {
  const int inputs = op.GetDynamicInputNum("x");
  const int outputs = op.GetDynamicOutputNum("y");
  if (inputs == 0 || inputs != op.get_attr_N() || outputs != inputs) {
    OP_LOGE(op.GetName().c_str(),
            "there are %d of x and %d of y, and N is %ld; make them equal, and 1 or more", inputs,
            outputs, op.get_attr_N());
    return GRAPH_FAILED;
  }
  for (int i = 1; i < inputs; ++i) {
    if (op.get_dynamic_input_desc_x(i).GetDataType() !=
        op.get_dynamic_input_desc_x(0).GetDataType()) {
      OP_LOGE(op.GetName().c_str(), "x%d and x0 have different dtypes; give all the same", i);
      return GRAPH_FAILED;
    }
  }

  TensorDesc known_norm;
  if (op.TryGetInputDesc("known_norm", known_norm) == GRAPH_SUCCESS &&
      known_norm.GetShape().GetDimNum() != 0) {
    OP_LOGE(op.GetName().c_str(), "known_norm has rank %zu; give a scalar",
            known_norm.GetShape().GetDimNum());
    return GRAPH_FAILED;
  }

  const float clip_norm = op.get_attr_clip_norm();
  if (!std::isfinite(clip_norm) || clip_norm <= 0) {
    OP_LOGE(op.GetName().c_str(), "clip_norm is %g; give a finite number above 0", clip_norm);
    return GRAPH_FAILED;
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(ClipByGlobalNorm, InferClipByGlobalNorm) {
  for (int i = 0; i < op.get_attr_N(); ++i) {
    op.update_dynamic_output_desc_y(i, op.get_dynamic_input_desc_x(i));
  }
  return op.update_output_desc_norm(TensorDesc(Shape(), FORMAT_ND, DT_FLOAT));
}

VERIFY_FUNC_REG(ClipByGlobalNorm, VerifyClipByGlobalNorm);
INFER_FUNC_REG(ClipByGlobalNorm, InferClipByGlobalNorm);

}  // namespace ge
