#include <algorithm>

#include "graph/operator_reg.h"
#include "proto_registry/ops/operand_rules.h"

namespace ge {

REG_OP(Sort)
    .INPUT(x, TensorType::RealNumberType())
    .OUTPUT(y1, TensorType::RealNumberType())
    .OUTPUT(y2, TensorType({DT_INT32}))
    .ATTR(axis, Int, -1)
    .ATTR(descending, Bool, false)
    .OP_END_FACTORY_REG(Sort);

OPSERVE_OP_INFO(Sort)
    .Description(
        "x sorted along an axis, and where each element came from.\n"
        "y1 holds the values and y2 their indices. Equal elements keep their order, also when "
        "descending. +0 equals -0, and NaNs are equal and rank above +inf.")
    .WritesEveryByte()
    .CostPerElement(16);

REG_OP(TopKV2)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(k, TensorType::IndexNumberType())
    .OUTPUT(values, TensorType::RealNumberType())
    .OUTPUT(indices, TensorType({DT_INT32}))
    .ATTR(sorted, Bool, true)
    .ATTR(dim, Int, -1)
    .ATTR(largest, Bool, true)
    .OP_END_FACTORY_REG(TopKV2);

OPSERVE_OP_INFO(TopKV2)
    .Description(
        "The k largest elements along the axis dim, and their indices.\n"
        "They come largest first; largest=false gives the smallest, smallest first. Of equal "
        "elements, the lower index comes first. +0 equals -0, and NaNs are equal and rank above "
        "+inf. sorted=false allows any order, and at present gives the same one.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(16);

// The dim that is sorted along, or null if there is none that int32 can index.
static Bounds* SortedDim(std::vector<Bounds>& dims, const char* field, int64_t axis) {
  const int64_t rank = std::ssize(dims);
  if (rank == 0) {
    OP_LOGE("", "x is a scalar, which has no axis to sort along; use a rank of 1 or more");
    return nullptr;
  }
  if (CheckAxes(field, {axis}, rank) != GRAPH_SUCCESS) return nullptr;
  Bounds& dim = dims[axis < 0 ? axis + rank : axis];
  if (dim.min <= INT32_MAX) return &dim;
  OP_LOGE("", "x has %d elements along axis %d, too many for int32 indices; use at most %d",
          dim.min, axis, INT32_MAX);
  return nullptr;
}

IMPLEMT_INFERFUNC(Sort, InferSort) {
  TensorDesc x = op.get_input_desc_x();
  if (!HasUnknownRank(x)) {
    std::vector<Bounds> dims = DimBounds(x);
    if (SortedDim(dims, "attribute \"axis\"", op.get_attr_axis()) == nullptr) return GRAPH_FAILED;
  }
  op.update_output_desc_y1(x);
  x.SetDataType(DT_INT32);
  return op.update_output_desc_y2(x);
}

IMPLEMT_INFERFUNC(TopKV2, InferTopKV2) {
  if (!MayBeOneValue(op, "k")) return GRAPH_FAILED;
  TensorDesc result = op.get_input_desc_x();
  if (!HasUnknownRank(result)) {
    std::vector<Bounds> dims = DimBounds(result);
    Bounds* dim = SortedDim(dims, "attribute \"dim\"", op.get_attr_dim());
    if (dim == nullptr) return GRAPH_FAILED;
    dim->min = 0;
    if (const auto values = ReadIntegers(op, "k")) {
      const int64_t k = values->front();
      if (!dim->Contains(k)) {
        OP_LOGE("", "k is %d, but x is %s; use a value in [0, %d]", k, ShapeToString(result),
                dim->max);
        return GRAPH_FAILED;
      }
      *dim = {k, k};
    }
    result = DescWithin(dims, result.GetDataType());
  }
  op.update_output_desc_values(result);
  result.SetDataType(DT_INT32);
  return op.update_output_desc_indices(result);
}

INFER_FUNC_REG(Sort, InferSort);
INFER_FUNC_REG(TopKV2, InferTopKV2);

}  // namespace ge
