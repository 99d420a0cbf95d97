#include "proto_registry/ops/shape_rules.h"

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

// Resolves the axis that is sorted along, which int32 must be able to index.
static graphStatus ResolveSortedAxis(const char* field, const Input& x, int64_t& axis) {
  RETURN_IF_REFUSED(ResolveAxis(field, x.name, x.rank, axis));
  REFUSE_UNLESS(x.dims[axis].min <= INT32_MAX,
                "x has %d elements along axis %d, too many for int32 indices; use at most %d",
                x.dims[axis].min, axis, INT32_MAX);
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(Sort, InferSort) {
  const Input x(op, "x");
  int64_t axis = op.get_attr_axis();
  if (x.has_rank) RETURN_IF_REFUSED(ResolveSortedAxis("attribute \"axis\"", x, axis));
  TensorDesc result = op.get_input_desc_x();
  op.update_output_desc_y1(result);
  result.SetDataType(DT_INT32);
  return op.update_output_desc_y2(result);
}

IMPLEMT_INFERFUNC(TopKV2, InferTopKV2) {
  std::optional<int64_t> k;
  RETURN_IF_REFUSED(ReadInteger(op, "k", k));
  Input x(op, "x");
  TensorDesc result = op.get_input_desc_x();
  if (x.has_rank) {
    int64_t axis = op.get_attr_dim();
    RETURN_IF_REFUSED(ResolveSortedAxis("attribute \"dim\"", x, axis));
    const Bounds allowed = {0, x.dims[axis].max};
    REFUSE_UNLESS(!k || allowed.Contains(*k), "k is %d, but %s; use a value in [0, %d]", *k,
                  x.Describe(), allowed.max);
    x.dims[axis] = k ? Exactly(*k) : allowed;
    result = DescLike(x, x.dims);
  }
  REFUSE_UNLESS(!k || *k >= 0, "k is %d; use 0 or more", *k);
  op.update_output_desc_values(result);
  result.SetDataType(DT_INT32);
  return op.update_output_desc_indices(result);
}

INFER_FUNC_REG(Sort, InferSort);
INFER_FUNC_REG(TopKV2, InferTopKV2);

}  // namespace ge
