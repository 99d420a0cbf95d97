#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

// REQUIRES: resolved axes.
static Dims DimsAfterReducing(const Input& x, const Integers& axes, bool keep_dims) {
  Dims left;
  for (int64_t axis = 0; axis < x.rank; ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (!is_reduced || keep_dims) left.push_back(is_reduced ? Exactly(1) : x.dims[axis]);
  }
  return left;
}

// What is known of the result if only the number of axes is. REQUIRES: count.min <= the rank.
static std::optional<Dims> DimsAfterUnknownAxes(Dims dims, Bounds count, bool keep_dims) {
  if (keep_dims) {
    for (Bounds& dim : dims) dim = {std::min<int64_t>(dim.min, 1), std::max<int64_t>(dim.max, 1)};
    return dims;
  }
  if (!count.IsKnown()) return std::nullopt;
  return Dims(dims.size() - count.min);
}

static graphStatus InferReduction(Operator& op) {
  const Input x(op, "x");
  const TensorDesc listed = op.GetInputDesc("axes");
  REFUSE_UNLESS(listed.GetShape().GetDimNum() <= 1, "axes has shape %s; use a scalar or a vector",
                ShapeToString(listed));
  if (!x.has_rank) {
    RETURN_IF_REFUSED(CheckUnresolvedAxes("axes", ReadIntegers(op, "axes").value_or(Integers())));
    return SetY(op, std::nullopt, x.dtype);
  }
  const Bounds count = ElementCountBounds(listed);
  REFUSE_UNLESS(count.min <= x.rank,
                "axes has shape %s, but x has rank %d; list each of its axes at most once",
                ShapeToString(listed), x.rank);
  bool keep_dims = false;
  bool is_empty_a_noop = true;  // Only ReduceMean has a choice.
  op.GetAttr("keep_dims", keep_dims);
  op.GetAttr("noop_with_empty_axes", is_empty_a_noop);

  std::optional<Integers> axes = count.max == 0 ? Integers() : ReadIntegers(op, "axes");
  if (!axes)
    return SetY(op, DimsAfterUnknownAxes(x.dims, count, keep_dims), x.dtype,
                keep_dims ? x.format : FORMAT_ND);
  RETURN_IF_REFUSED(ResolveAxes("axes", x.name, x.rank, *axes));
  if (axes->empty() && !is_empty_a_noop) {
    axes->resize(x.rank);
    std::iota(axes->begin(), axes->end(), 0);
  }
  return SetY(op, DimsAfterReducing(x, *axes, keep_dims), x.dtype,
              keep_dims || axes->empty() ? x.format : FORMAT_ND);
}

static graphStatus InferArgExtreme(Operator& op) {
  DataType dtype = DT_UNDEFINED;
  RETURN_IF_REFUSED(ReadIndexType(op, "dtype", dtype));
  const Input x(op, "x");
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadAxis(op, "dimension", x, axis));
  if (!x.has_rank) return SetY(op, std::nullopt, dtype);
  if (!axis) return SetY(op, Dims(x.rank - 1), dtype);
  REFUSE_UNLESS(x.dims[*axis].max > 0,
                "%s, so axis %d has no element to choose; use an axis that is not empty",
                x.Describe(), *axis);
  REFUSE_UNLESS(dtype == DT_INT64 || x.dims[*axis].min - 1 <= INT32_MAX,
                "attribute \"dtype\" is int32, too small for axis %d of x %s; use int64", *axis,
                DimsToString(x.dims));
  return SetY(op, DimsAfterReducing(x, {*axis}, false), dtype);
}

static graphStatus InferCumsum(Operator& op) {
  std::optional<int64_t> axis;
  RETURN_IF_REFUSED(ReadAxis(op, "axis", Input(op, "x"), axis));
  return opserve::InferSameAs(op, "x", "y");
}

static graphStatus InferAddN(Operator& op) {
  const int count = op.GetDynamicInputNum("x");
  REFUSE_UNLESS(count > 0, "x has no tensors; give at least one");
  const Input first(op, "x", 0);
  std::optional<Dims> dims;
  Format format = FORMAT_ND;
  for (int i = 0; i < count; ++i) {
    const Input x(op, "x", i);
    RETURN_IF_REFUSED(CheckSameDType(first, x));
    if (format == FORMAT_ND) format = x.format;
    if (!x.has_rank) continue;
    Dims common = x.dims;
    REFUSE_UNLESS(!dims || Unify(common, *dims),
                  "%s, but those before it are %s; give all the same shape", x.Describe(),
                  DimsToString(*dims));
    dims = common;
  }
  return SetY(op, dims, first.dtype, format);
}

REG_OP(ReduceSum)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceSum);

OPSERVE_OP_INFO(ReduceSum)
    .Description(
        "The sum over the given axes.\n"
        "Floats are added in a tree, so the error grows only with the logarithm of their number. "
        "Integers wrap around on overflow. The sum of nothing is 0. axes is a scalar or a vector "
        "of distinct axes; if it is empty, nothing is reduced. With keep_dims, reduced axes stay, "
        "with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceSum, InferReduction);

REG_OP(ReduceMean)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .ATTR(keep_dims, Bool, false)
    .ATTR(noop_with_empty_axes, Bool, true)
    .OP_END_FACTORY_REG(ReduceMean);

OPSERVE_OP_INFO(ReduceMean)
    .Description(
        "The mean over the given axes.\n"
        "The sum is that of ReduceSum, but integers are summed in 64 bits (128 for int64 and "
        "uint64), and their mean is "
        "truncated toward zero. The mean of nothing is NaN, or 0 for integers. axes is a scalar "
        "or a vector of distinct axes; if it is empty, nothing is reduced, or everything if "
        "noop_with_empty_axes is false. With keep_dims, reduced axes stay, with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceMean, InferReduction);

REG_OP(ReduceProd)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceProd);

OPSERVE_OP_INFO(ReduceProd)
    .Description(
        "The product over the given axes.\n"
        "Floats are multiplied in float64 with the exponent kept apart, so only the result can "
        "overflow or underflow; 0 times an infinity is NaN. "
        "Integers wrap around on overflow. The product of nothing is 1. axes is a scalar or a "
        "vector of distinct axes; if it is empty, nothing is reduced. With keep_dims, reduced "
        "axes stay, with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(6);

COMMON_INFER_FUNC_REG(ReduceProd, InferReduction);

REG_OP(ReduceMax)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceMax);

OPSERVE_OP_INFO(ReduceMax)
    .Description(
        "The largest element over the given axes.\n"
        "Any NaN gives NaN, and +0 is larger than -0. Over nothing it is -inf, or the lowest "
        "integer. axes is a scalar or a vector of distinct axes; if it is empty, nothing is "
        "reduced. With keep_dims, reduced axes stay, with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceMax, InferReduction);

REG_OP(ReduceMin)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::RealNumberType())
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceMin);

OPSERVE_OP_INFO(ReduceMin)
    .Description(
        "The smallest element over the given axes.\n"
        "Any NaN gives NaN, and -0 is smaller than +0. Over nothing it is +inf, or the highest "
        "integer. axes is a scalar or a vector of distinct axes; if it is empty, nothing is "
        "reduced. With keep_dims, reduced axes stay, with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceMin, InferReduction);

REG_OP(ReduceAll)
    .INPUT(x, TensorType({DT_BOOL}))
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceAll);

OPSERVE_OP_INFO(ReduceAll)
    .Description(
        "Whether every element is true over the given axes.\n"
        "Any nonzero byte is true. Over nothing it is true. axes is a scalar or a vector of "
        "distinct axes; if it is empty, nothing is reduced. With keep_dims, reduced axes stay, "
        "with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceAll, InferReduction);

REG_OP(ReduceAny)
    .INPUT(x, TensorType({DT_BOOL}))
    .INPUT(axes, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({DT_BOOL}))
    .ATTR(keep_dims, Bool, false)
    .OP_END_FACTORY_REG(ReduceAny);

OPSERVE_OP_INFO(ReduceAny)
    .Description(
        "Whether any element is true over the given axes.\n"
        "Any nonzero byte is true. Over nothing it is false. axes is a scalar or a vector of "
        "distinct axes; if it is empty, nothing is reduced. With keep_dims, reduced axes stay, "
        "with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ReduceAny, InferReduction);

REG_OP(ArgMaxV2)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(dimension, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(dtype, Type, DT_INT64)
    .OP_END_FACTORY_REG(ArgMaxV2);

OPSERVE_OP_INFO(ArgMaxV2)
    .Description(
        "The index of the largest element along an axis.\n"
        "The first NaN wins, or else the first of equal elements; -0 equals +0. The axis must not "
        "be empty, and is dropped from the shape. dtype is int32 or int64.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ArgMaxV2, InferArgExtreme);

REG_OP(ArgMin)
    .INPUT(x, TensorType::RealNumberType())
    .INPUT(dimension, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType::IndexNumberType())
    .ATTR(dtype, Type, DT_INT64)
    .OP_END_FACTORY_REG(ArgMin);

OPSERVE_OP_INFO(ArgMin)
    .Description(
        "The index of the smallest element along an axis.\n"
        "The first NaN wins, or else the first of equal elements; -0 equals +0. The axis must not "
        "be empty, and is dropped from the shape. dtype is int32 or int64.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(ArgMin, InferArgExtreme);

REG_OP(Cumsum)
    .INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .INPUT(axis, TensorType::IndexNumberType())
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .ATTR(exclusive, Bool, false)
    .ATTR(reverse, Bool, false)
    .OP_END_FACTORY_REG(Cumsum);

OPSERVE_OP_INFO(Cumsum)
    .Description(
        "The running sum along an axis.\n"
        "With exclusive, each sum starts from +0 and leaves out its own element; with reverse, "
        "sums run from the end. Floats are added in blocks, so the error does not grow with the "
        "length. An element above 0 never lowers the sum, one below 0 never raises it, and a 0 "
        "leaves it as it is. Integers wrap around on overflow.")
    .WritesEveryByte()
    .CostPerElement(2);

COMMON_INFER_FUNC_REG(Cumsum, InferCumsum);

REG_OP(AddN)
    .DYNAMIC_INPUT(x, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .OUTPUT(y, TensorType({TensorType::RealNumberType(), TensorType::ComplexDataType()}))
    .REQUIRED_ATTR(N, Int)
    .OP_END_FACTORY_REG(AddN);

OPSERVE_OP_INFO(AddN)
    .Description(
        "The elementwise sum of one or more tensors.\n"
        "All have the same dtype and shape; nothing is broadcast. float16 and bfloat16 are "
        "rounded only once. Integers wrap around on overflow. N is the number of inputs, and may "
        "be left out.")
    .WritesEveryByte()
    .CostPerElement(1);

COMMON_INFER_FUNC_REG(AddN, InferAddN);

}  // namespace ge
