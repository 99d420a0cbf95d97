// Operators that read a tensor at indices.
#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(GatherV2)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(batch_dims, Int, 0)
    .OP_END_FACTORY_REG(GatherV2);

OPSERVE_OP_INFO(GatherV2)
    .Description(
        "The slices of x at indices along an axis.\n"
        "y has the shape x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis+1:]. The first "
        "batch_dims axes, which come before axis, are the same in x and indices, and each batch "
        "has its own indices; a negative batch_dims counts from the rank of indices. A negative "
        "index counts from the end, and one out of range is refused.")
    .Set("subTypeOfInferShape", "2")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_INFERFUNC(GatherV2, InferGatherV2) {
  const Input x(op, "x");
  const Input indices(op, "indices");
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadInteger(op, "axis", axis));
  if (x.has_rank && axis) RETURN_IF_REFUSED(ResolveAxis("axis", "x", x.rank, *axis));
  REFUSE_UNLESS(!x.has_rank || x.rank > 0, "x is a scalar; use a tensor of rank 1 or more");
  if (!indices.has_rank) return SetY(op, std::nullopt, x.dtype);
  const int64_t stated = op.get_attr_batch_dims();
  REFUSE_UNLESS(stated >= -indices.rank && stated <= indices.rank,
                "attribute \"batch_dims\" is %d, but indices has rank %d; use a value in [%d, %d]",
                stated, indices.rank, -indices.rank, indices.rank);
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);

  const int64_t batch_dims = stated < 0 ? stated + indices.rank : stated;
  const int64_t last_axis = axis.value_or(x.rank - 1);
  REFUSE_UNLESS(batch_dims <= last_axis,
                "attribute \"batch_dims\" is %d, which takes in axis %d; gather along an axis "
                "after the batch axes",
                stated, last_axis);
  if (!axis) return SetY(op, Dims(x.rank - 1 + indices.rank - batch_dims), x.dtype);

  Dims dims = x.dims;
  for (int64_t batch = 0; batch < batch_dims; ++batch) {
    REFUSE_UNLESS(Unify(dims[batch], indices.dims[batch]),
                  "%s but %s; give both the same size on the batch axis %d", x.Describe(),
                  indices.Describe(), batch);
  }
  dims.insert(dims.erase(dims.begin() + *axis), indices.dims.begin() + batch_dims,
              indices.dims.end());
  return SetY(op, dims, x.dtype, std::ssize(dims) == x.rank ? x.format : FORMAT_ND);
}

INFER_FUNC_REG(GatherV2, InferGatherV2);

REG_OP(GatherNd)
    .INPUT(x, TensorType::ALL())
    .INPUT(indices, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(GatherNd);

OPSERVE_OP_INFO(GatherNd)
    .Description(
        "The elements or slices of x at coordinates.\n"
        "The last axis of indices, of size k, holds coordinates on the first k axes of x. y has "
        "the shape indices.shape[:-1] + x.shape[k:]. A negative index counts from the end, and "
        "one out of range is refused.")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_INFERFUNC(GatherNd, InferGatherNd) {
  const Input x(op, "x");
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(DimsAtCoordinates(x, Input(op, "indices"), dims));
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(GatherNd, InferGatherNd);

REG_OP(GatherElements)
    .INPUT(x, TensorType::ALL())
    .INPUT(index, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(dim, Int, 0)
    .OP_END_FACTORY_REG(GatherElements);

OPSERVE_OP_INFO(GatherElements)
    .Description(
        "One element of x for each of index: y[i][j] = x[index[i][j]][j] if dim is 0.\n"
        "index has the rank of x, and is no larger on any axis but dim. y has its shape. A "
        "negative index counts from the end, and one out of range is refused.")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(4);

IMPLEMT_INFERFUNC(GatherElements, InferGatherElements) {
  const Input x(op, "x");
  const Input index(op, "index");
  RETURN_IF_REFUSED(CheckElementIndices(x, index, "attribute \"dim\"", op.get_attr_dim()));
  if (index.has_rank) return SetY(op, index.dims, x.dtype, x.format);
  return SetY(op, x.has_rank ? std::optional(Dims(x.rank)) : std::nullopt, x.dtype);
}

INFER_FUNC_REG(GatherElements, InferGatherElements);

}  // namespace ge
