// Operators that read all of a tensor in another order, or more than once.
#include <algorithm>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Transpose)
    .INPUT(x, TensorType::ALL())
    .INPUT(perm, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Transpose);

OPSERVE_OP_INFO(Transpose)
    .Description(
        "x with its axes in another order.\n"
        "Axis i of y is axis perm[i] of x. perm lists every axis once; negative ones count from "
        "the end.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(2);

IMPLEMT_INFERFUNC(Transpose, InferTranspose) {
  Input x(op, "x");
  IntegerList perm;
  RETURN_IF_REFUSED(ReadListPerAxis(op, "perm", x, perm));
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  if (!perm.values) {
    Bounds any = {Bounds::kUnbounded, 0};
    for (const Bounds dim : x.dims) any = {std::min(any.min, dim.min), std::max(any.max, dim.max)};
    return SetY(op, Dims(x.rank, any), x.dtype);
  }
  RETURN_IF_REFUSED(ResolveAxes("perm", "x", x.rank, *perm.values));
  Dims dims;
  for (const int64_t axis : *perm.values) dims.push_back(x.dims[axis]);
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(Transpose, InferTranspose);

REG_OP(Tile)
    .INPUT(x, TensorType::ALL())
    .INPUT(multiples, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Tile);

OPSERVE_OP_INFO(Tile)
    .Description(
        "x, repeated multiples[i] times along each axis i.\n"
        "multiples has a value of 0 or more for each axis.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Tile, InferTile) {
  Input x(op, "x");
  IntegerList multiples;
  RETURN_IF_REFUSED(ReadListPerAxis(op, "multiples", x, multiples));
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  Dims dims(x.rank);
  for (int64_t axis = 0; multiples.values && axis < x.rank; ++axis) {
    const int64_t multiple = (*multiples.values)[axis];
    REFUSE_UNLESS(multiple >= 0, "multiples[%d] is %d; use 0 or more", axis, multiple);
    const std::optional<Bounds> dim = Times(x.dims[axis], multiple);
    REFUSE_UNLESS(dim, "multiples[%d] is %d and %s, which overflows 64 bits; repeat less", axis,
                  multiple, x.Describe());
    dims[axis] = *dim;
  }
  return SetY(op, dims, x.dtype, x.format);
}

INFER_FUNC_REG(Tile, InferTile);

REG_OP(BroadcastTo)
    .INPUT(x, TensorType::ALL())
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(BroadcastTo);

OPSERVE_OP_INFO(BroadcastTo)
    .Description(
        "x, broadcast to shape.\n"
        "Counted from the last axis, each dim of x is 1 or that of shape, which may have more.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(BroadcastTo, InferBroadcastTo) {
  const Input x(op, "x");
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadShape(op, "shape", dims));
  if (!dims) return SetY(op, std::nullopt, x.dtype);
  const int64_t new_axes = std::ssize(*dims) - x.rank;
  REFUSE_UNLESS(new_axes >= 0, "%s, but shape is %s; use a shape of at least that rank",
                x.Describe(), DimsToString(*dims));
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    REFUSE_UNLESS(x.dims[axis].Contains(1) || Unify((*dims)[new_axes + axis], x.dims[axis]),
                  "%s, but shape is %s; counted from the last axis, x's dims must be equal or 1",
                  x.Describe(), DimsToString(*dims));
  }
  return SetY(op, dims, x.dtype, new_axes == 0 ? x.format : FORMAT_ND);
}

INFER_FUNC_REG(BroadcastTo, InferBroadcastTo);

REG_OP(Expand)
    .INPUT(x, TensorType::ALL())
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Expand);

OPSERVE_OP_INFO(Expand)
    .Description(
        "x, broadcast together with shape.\n"
        "Unlike in BroadcastTo, shape may have fewer dims than x, and a 1 keeps the dim of x.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Expand, InferExpand) {
  const Input x(op, "x");
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadShape(op, "shape", dims));
  if (!dims || !x.has_rank) return SetY(op, std::nullopt, x.dtype);
  const std::string given = DimsToString(*dims);
  if (std::ssize(*dims) < x.rank) dims->insert(dims->begin(), x.rank - dims->size(), Exactly(1));
  const int64_t new_axes = std::ssize(*dims) - x.rank;
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    const Bounds own = x.dims[axis];
    Bounds& dim = (*dims)[new_axes + axis];
    if (!dim.IsKnown() || dim.min == 1) {
      dim = dim.IsKnown() || !own.Contains(1) ? own : Bounds();
      continue;
    }
    REFUSE_UNLESS(own.Contains(1) || own.Contains(dim.min),
                  "%s, but shape is %s; counted from the last axis, dims must be equal or 1",
                  x.Describe(), given);
  }
  return SetY(op, dims, x.dtype, new_axes == 0 ? x.format : FORMAT_ND);
}

INFER_FUNC_REG(Expand, InferExpand);

}  // namespace ge
