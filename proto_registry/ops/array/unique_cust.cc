#include <algorithm>

#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(UniqueCust)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OUTPUT(idx, TensorType::IndexNumberType())
    .ATTR(out_idx, Type, DT_INT32)
    .OP_END_FACTORY_REG(UniqueCust);

OPSERVE_OP_INFO(UniqueCust)
    .Description(
        "The distinct elements of x, in the order of their first occurrence.\n"
        "y is a vector, whatever the rank of x. idx has the shape of x and the dtype out_idx, and "
        "holds each element's position in y. +0 equals -0, and each NaN is distinct.")
    .Set("subTypeOfInferShape", "3")
    .WritesEveryByte()
    .CostPerElement(16);

static graphStatus VerifyUniqueCust(const op::UniqueCust& op) {
  const DataType out_idx = op.get_attr_out_idx();
  if (out_idx != DT_INT32 && out_idx != DT_INT64) {
    OP_LOGE("UniqueCust", "attribute \"out_idx\" is %s; use int32 or int64", ToString(out_idx));
    return GRAPH_FAILED;
  }
  const TensorDesc x = op.get_input_desc_x();
  if (out_idx == DT_INT32 && ElementCountBounds(x).min > INT32_MAX) {
    OP_LOGE("UniqueCust", "x is %s, too large for int32 indices; set \"out_idx\" to int64",
            ShapeToString(x));
    return GRAPH_FAILED;
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(UniqueCust, InferUniqueCust) {
  const TensorDesc x = op.get_input_desc_x();
  const Bounds count = ElementCountBounds(x);
  const Bounds distinct = {std::min<int64_t>(count.min, 1), count.max};
  op.update_output_desc_y(DescOfDynamicVector(distinct, x.GetDataType()));

  TensorDesc idx = x;
  idx.SetDataType(op.get_attr_out_idx());
  return op.update_output_desc_idx(idx);
}

VERIFY_FUNC_REG(UniqueCust, VerifyUniqueCust);
INFER_FUNC_REG(UniqueCust, InferUniqueCust);

}  // namespace ge
