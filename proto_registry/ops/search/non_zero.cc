#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Where)
    .INPUT(x, TensorType::OrdinaryType())
    .OUTPUT(y, TensorType({DT_INT64}))
    .OP_END_FACTORY_REG(Where);

OPSERVE_OP_INFO(Where)
    .Description(
        "The coordinates of the nonzero elements of x.\n"
        "y is [count, rank], in row-major order; a scalar gives [1, 0] or [0, 0]. NaN is nonzero "
        "and -0 is zero. Only the memory for the actual result is taken.")
    .Set("subTypeOfInferShape", "3")
    .AllocatesOutputs()
    .WritesEveryByte()
    .CostPerElement(2);

REG_OP(NonZero)
    .INPUT(x, TensorType::OrdinaryType())
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(transpose, Bool, false)
    .ATTR(dtype, Type, DT_INT64)
    .OP_END_FACTORY_REG(NonZero);

OPSERVE_OP_INFO(NonZero)
    .Description(
        "The coordinates of the nonzero elements of x, in a choice of layout and dtype.\n"
        "y is [count, rank], or [rank, count] with transpose, in row-major order. dtype is int32 "
        "or int64. NaN is nonzero and -0 is zero. Only the memory for the actual result is taken.")
    .Set("subTypeOfInferShape", "3")
    .AllocatesOutputs()
    .WritesEveryByte()
    .CostPerElement(2);

REG_OP(MaskedSelect)
    .INPUT(x, TensorType({TensorType::BasicType(), DT_BOOL}))
    .INPUT(mask, TensorType({DT_BOOL}))
    .OUTPUT(y, TensorType({TensorType::BasicType(), DT_BOOL}))
    .OP_END_FACTORY_REG(MaskedSelect);

OPSERVE_OP_INFO(MaskedSelect)
    .Description(
        "The elements of x where mask is true, as a vector.\n"
        "x and mask are broadcast together, and read in row-major order. Only the memory for the "
        "actual result is taken.")
    .Set("subTypeOfInferShape", "3")
    .AllocatesOutputs()
    .WritesEveryByte()
    .CostPerElement(2);

static graphStatus InferCoordinateList(Operator& op, bool transpose, DataType dtype) {
  const TensorDesc x = op.GetInputDesc("x");
  const Bounds count = {0, ElementCountBounds(x).max};
  const auto known_rank = static_cast<int64_t>(x.GetShape().GetDimNum());
  const Bounds rank = HasUnknownRank(x) ? Bounds() : Exactly(known_rank);
  return op.UpdateOutputDesc(
      "y", transpose ? DescWithin({rank, count}, dtype) : DescWithin({count, rank}, dtype));
}

IMPLEMT_COMMON_INFERFUNC(InferWhere) { return InferCoordinateList(op, false, DT_INT64); }

IMPLEMT_INFERFUNC(NonZero, InferNonZero) {
  DataType dtype = DT_UNDEFINED;
  RETURN_IF_REFUSED(ReadIndexType(op, "dtype", dtype));
  const Input x(op, "x");
  for (const Bounds dim : x.dims) {
    REFUSE_UNLESS(dtype == DT_INT64 || dim.min <= INT32_MAX,
                  "%s, too large for int32 coordinates; set \"dtype\" to int64", x.Describe());
  }
  return InferCoordinateList(op, op.get_attr_transpose(), dtype);
}

IMPLEMT_INFERFUNC(MaskedSelect, InferMaskedSelect) {
  RETURN_IF_REFUSED(opserve::InferBroadcastShape(op, {"x", "mask"}, "y"));
  const TensorDesc both = op.get_output_desc_y();
  const Bounds count = ElementCountBounds(both);
  REFUSE_UNLESS(count.min != Bounds::kUnbounded,
                "x and mask broadcast to %s, whose product overflows 64 bits; use smaller dims",
                ShapeToString(both));
  return op.update_output_desc_y(
      DescOfDynamicVector({0, count.max}, op.get_input_desc_x().GetDataType()));
}

COMMON_INFER_FUNC_REG(Where, InferWhere);
INFER_FUNC_REG(NonZero, InferNonZero);
INFER_FUNC_REG(MaskedSelect, InferMaskedSelect);

}  // namespace ge
