#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(AddBlockCust)
    .INPUT(x1, TensorType({DT_FLOAT, DT_INT32, DT_INT64}))
    .INPUT(x2, TensorType({DT_FLOAT, DT_INT32, DT_INT64}))
    .OUTPUT(y, TensorType({DT_FLOAT, DT_INT32, DT_INT64}))
    .OP_END_FACTORY_REG(AddBlockCust);

OPSERVE_OP_INFO(AddBlockCust)
    .Description(
        "x1 + x2 for equal shapes, as a block operator.\n"
        "The kernel runs once for each block, and finds its share from block_num and block_id. "
        "Both inputs have the same dtype. Integers wrap around on overflow.")
    .Set("flagSupportBlockDim", "True")
    .Set("functionName", "RunCpuKernelWithBlock")
    .Set("blockDimByIndex", "-1")
    .WritesEveryByte()
    .CostPerElement(1);

// All that is known of a shape that both tensors have; nothing if they cannot have the same one.
static std::optional<TensorDesc> CommonDesc(const TensorDesc& a, const TensorDesc& b) {
  if (HasUnknownRank(a)) return b;
  if (HasUnknownRank(b)) return a;
  Dims dims = DimBounds(a);
  if (!Unify(dims, DimBounds(b))) return std::nullopt;
  return DescWithin(dims, a.GetDataType());
}

IMPLEMT_INFERFUNC(AddBlockCust, InferAddBlockCust) {
  const TensorDesc x1 = op.get_input_desc_x1();
  const TensorDesc x2 = op.get_input_desc_x2();
  if (const std::optional<TensorDesc> y = CommonDesc(x1, x2)) return op.update_output_desc_y(*y);
  OP_LOGE("AddBlockCust",
          "x1 is %s but x2 is %s; give both the same shape, or use Add to broadcast",
          ShapeToString(x1), ShapeToString(x2));
  return GRAPH_FAILED;
}

VERIFY_FUNC_REG(AddBlockCust, VerifySameDType);
INFER_FUNC_REG(AddBlockCust, InferAddBlockCust);

}  // namespace ge
