#include <algorithm>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Unique)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OUTPUT(idx, TensorType::IndexNumberType())
    .ATTR(out_idx, Type, DT_INT32)
    .OP_END_FACTORY_REG(Unique);

OPSERVE_OP_INFO(Unique)
    .Description(
        "The distinct elements of a vector, in the order of their first occurrence.\n"
        "idx holds each element's position in y, as out_idx: int32 or int64. +0 equals -0, and "
        "each NaN is distinct. It runs on one thread.")
    .Set("subTypeOfInferShape", "3")
    .WritesEveryByte()
    .CostPerElement(16);

REG_OP(UniqueWithCounts)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .OUTPUT(idx, TensorType::IndexNumberType())
    .OUTPUT(count, TensorType::IndexNumberType())
    .REQUIRED_ATTR(out_idx, Type)
    .OP_END_FACTORY_REG(UniqueWithCounts);

OPSERVE_OP_INFO(UniqueWithCounts)
    .Description(
        "The distinct elements of a vector, and how often each occurs.\n"
        "y is in the order of first occurrence, and idx holds each element's position in it. idx "
        "and count have the dtype out_idx: int32 or int64. +0 equals -0, and each NaN is distinct. "
        "It runs on one thread.")
    .Set("subTypeOfInferShape", "3")
    .WritesEveryByte()
    .CostPerElement(16);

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
        "holds each element's position in y. +0 equals -0, and each NaN is distinct. It runs on "
        "one thread.")
    .Set("subTypeOfInferShape", "3")
    .WritesEveryByte()
    .CostPerElement(16);

static graphStatus InferDistinctElements(Operator& op, TensorDesc x) {
  DataType out_idx = DT_UNDEFINED;
  RETURN_IF_REFUSED(ReadIndexType(op, "out_idx", out_idx));
  const Bounds count = ElementCountBounds(x);
  REFUSE_UNLESS(out_idx == DT_INT64 || count.min <= INT32_MAX,
                "x is %s, too large for int32 indices; set \"out_idx\" to int64", ShapeToString(x));
  const Bounds distinct = {std::min<int64_t>(count.min, 1), count.max};
  op.UpdateOutputDesc("y", DescOfDynamicVector(distinct, x.GetDataType()));
  if (op.GetOutputsSize() == 3)
    op.UpdateOutputDesc("count", DescOfDynamicVector(distinct, out_idx));
  x.SetDataType(out_idx);
  return op.UpdateOutputDesc("idx", x);
}

IMPLEMT_COMMON_INFERFUNC(InferUniqueOfVector) {
  const auto dims = MatchDims(op, "x", {Bounds()}, "a vector");
  if (!dims) return GRAPH_FAILED;
  return InferDistinctElements(op, DescWithin(*dims, op.GetInputDesc("x").GetDataType()));
}

IMPLEMT_COMMON_INFERFUNC(InferUniqueOfAnyRank) {
  return InferDistinctElements(op, op.GetInputDesc("x"));
}

COMMON_INFER_FUNC_REG(Unique, InferUniqueOfVector);
COMMON_INFER_FUNC_REG(UniqueWithCounts, InferUniqueOfVector);
COMMON_INFER_FUNC_REG(UniqueCust, InferUniqueOfAnyRank);

}  // namespace ge
