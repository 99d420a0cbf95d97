// Operators that change or report a shape, and touch no element.
#include <algorithm>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

REG_OP(Reshape)
    .INPUT(x, TensorType::ALL())
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, 0)
    .ATTR(num_axes, Int, -1)
    .ATTR(allowzero, Bool, true)
    .OP_END_FACTORY_REG(Reshape);

OPSERVE_OP_INFO(Reshape)
    .Description(
        "The same elements in another shape, without a copy.\n"
        "One dim of shape may be -1, which stands for what the others leave. A 0 is a real zero, "
        "or without allowzero the dim that it replaces. "
        "shape replaces num_axes dims of x (-1: all that remain), starting at axis, which is in "
        "[-rank, rank]; -1 is the last axis. The defaults replace every dim.")
    .Set("subTypeOfInferShape", "2")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

REG_OP(ReshapeCust)
    .INPUT(tensor,
           TensorType({DT_BOOL, DT_FLOAT16, DT_FLOAT, DT_DOUBLE, TensorType::IntegerDataType(),
                       TensorType::ComplexDataType(), TensorType::QuantifiedType()}))
    .INPUT(shape, TensorType::IndexNumberType())
    .OUTPUT(output,
            TensorType({DT_BOOL, DT_FLOAT16, DT_FLOAT, DT_DOUBLE, TensorType::IntegerDataType(),
                        TensorType::ComplexDataType(), TensorType::QuantifiedType()}))
    .OP_END_FACTORY_REG(ReshapeCust);

OPSERVE_OP_INFO(ReshapeCust)
    .Description(
        "The same elements in another shape, without a copy.\n"
        "One dim of shape may be -1, which stands for what the others leave. A 0 is a real zero.")
    .Set("subTypeOfInferShape", "2")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

// The product of the dims other than kRest.
static graphStatus CountStatedElements(const Integers& dims, int64_t& count) {
  count = 1;
  bool has_zero = false;
  bool has_rest = false;
  for (const int64_t dim : dims) {
    REFUSE_UNLESS(dim >= 0 || (dim == kRest && !has_rest),
                  "shape is %s; use dims of 0 or more, and at most one -1", ToString(dims));
    REFUSE_UNLESS(dim <= 0 || !__builtin_mul_overflow(count, dim, &count),
                  "shape is %s, whose product overflows 64 bits; use smaller dims", ToString(dims));
    has_zero |= dim == 0;
    has_rest |= dim == kRest;
  }
  REFUSE_UNLESS(!has_zero || !has_rest,
                "shape is %s, where a 0 leaves the -1 open; state every dim", ToString(dims));
  if (has_zero) count = 0;
  return GRAPH_SUCCESS;
}

// Puts the dims of `old` in the place of zeros. One that is not known counts as 1 on both sides:
// `copied` then has it, and `left` has not.
static graphStatus CopyDimsOverZeros(const char* name, const TensorDesc& old, Integers& values,
                                     Dims& copied, TensorDesc& left) {
  if (std::ranges::count(values, 0) == 0) return GRAPH_SUCCESS;
  const bool has_rank = !HasUnknownRank(old);
  Dims dims = has_rank ? DimBounds(old) : Dims(values.size());
  for (size_t axis = 0; axis < values.size(); ++axis) {
    if (values[axis] != 0) continue;
    REFUSE_UNLESS(axis < dims.size(), "shape is %s, but %s %s has no dim %d for its 0 to copy",
                  ToString(values), name, ShapeToString(old), axis);
    copied[axis] = dims[axis];
    if (!dims[axis].IsKnown()) dims[axis] = Exactly(1);
    values[axis] = dims[axis].min;
  }
  const auto may_be_empty = [](Bounds dim) { return !dim.IsKnown() && dim.min == 0; };
  const bool has_rest = std::ranges::count(values, kRest) > 0;
  // Beside a dim that turns out as 0, any others fit.
  const bool is_open = !has_rank || (!has_rest && std::ranges::any_of(copied, may_be_empty));
  left = is_open ? DescOfUnknownRank(old.GetDataType()) : DescWithin(dims, old.GetDataType());
  return GRAPH_SUCCESS;
}

// The dims that the input "shape" puts in the place of those of `old`, which messages call `name`.
static graphStatus ReadNewDims(const Operator& op, const char* name, const TensorDesc& old,
                               std::optional<Dims>& dims, bool allows_zero = true) {
  IntegerList shape;
  RETURN_IF_REFUSED(ReadList(op, "shape", kMaxRank, shape));
  if (shape.length.IsKnown()) dims = Dims(shape.length.min);
  if (!shape.values) return GRAPH_SUCCESS;

  Integers& values = *shape.values;
  Dims copied(values.size(), Exactly(0));
  TensorDesc left = old;
  if (!allows_zero) RETURN_IF_REFUSED(CopyDimsOverZeros(name, old, values, copied, left));
  int64_t stated = 0;
  RETURN_IF_REFUSED(CountStatedElements(values, stated));
  const Bounds count = ElementCountBounds(left);
  const bool has_rest = std::ranges::count(values, kRest) > 0;
  const std::optional<Bounds> rest = has_rest ? Divided(count, stated) : std::nullopt;
  REFUSE_UNLESS(has_rest ? rest.has_value() : count.Contains(stated),
                "%s %s does not fit shape %s; use a shape with as many elements", name,
                ShapeToString(old), ToString(values));
  for (size_t axis = 0; axis < values.size(); ++axis) {
    (*dims)[axis] = values[axis] == kRest ? *rest : Exactly(values[axis]);
    if (!copied[axis].IsKnown()) (*dims)[axis] = copied[axis];
  }
  return GRAPH_SUCCESS;
}

IMPLEMT_INFERFUNC(ReshapeCust, InferReshapeCust) {
  const TensorDesc tensor = op.get_input_desc_tensor();
  std::optional<Dims> dims;
  RETURN_IF_REFUSED(ReadNewDims(op, "tensor", tensor, dims));
  return op.update_output_desc_output(DescOf(dims, tensor.GetDataType()));
}

IMPLEMT_INFERFUNC(Reshape, InferReshape) {
  const Input x(op, "x");
  const int64_t axis = op.get_attr_axis();
  const int64_t num_axes = op.get_attr_num_axes();
  REFUSE_UNLESS(num_axes >= kRest, "attribute \"num_axes\" is %d; use 0 or more, or -1", num_axes);
  const bool replaces_all = axis == 0 && num_axes == kRest;
  std::optional<Dims> dims;
  if (replaces_all || !x.has_rank) {
    RETURN_IF_REFUSED(ReadNewDims(op, "x", op.get_input_desc_x(), dims, op.get_attr_allowzero()));
    return SetY(op, replaces_all ? dims : std::nullopt, x.dtype);
  }

  REFUSE_UNLESS(axis >= -x.rank && axis <= x.rank,
                "attribute \"axis\" is %d, but x has rank %d; use a value in [%d, %d]", axis,
                x.rank, -x.rank, x.rank);
  const auto first = (axis < 0 ? x.dims.end() : x.dims.begin()) + axis;
  REFUSE_UNLESS(num_axes <= x.dims.end() - first,
                "attribute \"num_axes\" is %d, but %s; from axis %d, use at most %d", num_axes,
                x.Describe(), axis, x.dims.end() - first);
  const auto last = num_axes == kRest ? x.dims.end() : first + num_axes;
  RETURN_IF_REFUSED(ReadNewDims(op, "x's span", DescWithin(Dims(first, last), x.dtype), dims,
                                op.get_attr_allowzero()));
  if (dims) {
    dims->insert(dims->begin(), x.dims.begin(), first);
    dims->insert(dims->end(), last, x.dims.end());
  }
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(ReshapeCust, InferReshapeCust);
INFER_FUNC_REG(Reshape, InferReshape);

// dtype is a Type, since the wire numbers dtypes differently and an integer would be ambiguous.
REG_OP(Shape)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(dtype, Type, DT_INT32)
    .OP_END_FACTORY_REG(Shape);

OPSERVE_OP_INFO(Shape)
    .Description(
        "The dims of x, as a vector.\n"
        "dtype is int32 or int64. A dim that does not fit it is refused.")
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Shape, InferShapeOfInput) {
  const Input x(op, "x");
  DataType dtype = DT_UNDEFINED;
  RETURN_IF_REFUSED(ReadIndexType(op, "dtype", dtype));
  for (const Bounds dim : x.dims) {
    REFUSE_UNLESS(dtype == DT_INT64 || dim.min <= INT32_MAX,
                  "%s, too large for int32; set \"dtype\" to int64", x.Describe());
  }
  return SetY(op, Dims{x.has_rank ? Exactly(x.rank) : Bounds{0, kMaxRank}}, dtype);
}

INFER_FUNC_REG(Shape, InferShapeOfInput);

REG_OP(Identity)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(Identity);

OPSERVE_OP_INFO(Identity)
    .Description("x itself, without a copy.")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(Identity, ELMTWISE_INFER_SHAPEANDTYPE("x", "y"));

REG_OP(Squeeze)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, ListInt, {})
    .OP_END_FACTORY_REG(Squeeze);

OPSERVE_OP_INFO(Squeeze)
    .Description(
        "x without some axes of size 1, without a copy.\n"
        "Each listed axis must have size 1. An empty list drops every axis of size 1.")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

IMPLEMT_INFERFUNC(Squeeze, InferSqueeze) {
  const Input x(op, "x");
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  Integers axes = op.get_attr_axis();
  RETURN_IF_REFUSED(ResolveAxes("attribute \"axis\"", "x", x.rank, axes));
  Dims dims;
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    const Bounds dim = x.dims[axis];
    if (axes.empty() ? !dim.Contains(1) : std::ranges::count(axes, axis) == 0) {
      dims.push_back(dim);
      continue;
    }
    REFUSE_UNLESS(dim.Contains(1),
                  "attribute \"axis\" names axis %d, but %s; list only axes of size 1", axis,
                  x.Describe());
    if (axes.empty() && !dim.IsKnown()) return SetY(op, std::nullopt, x.dtype);
  }
  return SetY(op, dims, x.dtype);
}

INFER_FUNC_REG(Squeeze, InferSqueeze);

REG_OP(Unsqueeze)
    .INPUT(x, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axes, ListInt, {})
    .OP_END_FACTORY_REG(Unsqueeze);

OPSERVE_OP_INFO(Unsqueeze)
    .Description(
        "x with new axes of size 1, without a copy.\n"
        "axes are their positions in y, in any order; -1 is y's last axis.")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

REG_OP(ExpandDims)
    .INPUT(x, TensorType::ALL())
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::ALL())
    .OP_END_FACTORY_REG(ExpandDims);

OPSERVE_OP_INFO(ExpandDims)
    .Description(
        "x with one new axis of size 1, without a copy.\n"
        "axis is its position in y; -1 is y's last axis.")
    .Set("subTypeOfInferShape", "2")
    .AllocatesOutputs()
    .Set("skimsFirstInput", "True")
    .WritesEveryByte()
    .CostPerElement(1);

static graphStatus InferWithUnitAxes(Operator& op, const char* field, Integers axes) {
  const Input x(op, "x");
  if (!x.has_rank) return SetY(op, std::nullopt, x.dtype);
  const int64_t rank = x.rank + std::ssize(axes);
  REFUSE_UNLESS(rank <= kMaxRank, "%s would give y rank %d; stay within %d", field, rank, kMaxRank);
  RETURN_IF_REFUSED(ResolveAxes(field, "y", rank, axes));
  Dims dims;
  auto kept = x.dims.begin();
  for (int64_t axis = 0; axis < rank; ++axis) {
    dims.push_back(std::ranges::count(axes, axis) > 0 ? Exactly(1) : *kept++);
  }
  return SetY(op, dims, x.dtype);
}

IMPLEMT_INFERFUNC(Unsqueeze, InferUnsqueeze) {
  return InferWithUnitAxes(op, "attribute \"axes\"", op.get_attr_axes());
}

IMPLEMT_INFERFUNC(ExpandDims, InferExpandDims) {
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadInteger(op, "axis", axis));
  if (axis) return InferWithUnitAxes(op, "axis", {*axis});
  const Input x(op, "x");
  return SetY(op, x.has_rank ? std::optional(Dims(x.rank + 1)) : std::nullopt, x.dtype);
}

INFER_FUNC_REG(Unsqueeze, InferUnsqueeze);
INFER_FUNC_REG(ExpandDims, InferExpandDims);

}  // namespace ge
