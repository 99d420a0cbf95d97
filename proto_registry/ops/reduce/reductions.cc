#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "graph/operator_reg.h"
#include "proto_registry/ops/shape_rules.h"

namespace ge {

static int64_t RankOfReduced(const TensorDesc& x) {
  return static_cast<int64_t>(x.GetShape().GetDimNum());
}

// REQUIRES: valid axes.
static std::vector<Bounds> DimsAfterReducing(const std::vector<Bounds>& dims,
                                             const std::vector<int64_t>& axes, bool keep_dims) {
  const int64_t rank = std::ssize(dims);
  std::vector<Bounds> left;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool is_reduced = std::ranges::any_of(
        axes, [&](int64_t listed) { return listed == axis || listed == axis - rank; });
    if (!is_reduced || keep_dims) left.push_back(is_reduced ? Bounds{1, 1} : dims[axis]);
  }
  return left;
}

// What is known of the result if only the number of axes is. REQUIRES: count.min <= the rank.
static TensorDesc DescAfterUnknownAxes(std::vector<Bounds> dims, Bounds count, bool keep_dims,
                                       DataType dtype) {
  if (keep_dims) {
    for (Bounds& dim : dims) dim = {std::min<int64_t>(dim.min, 1), std::max<int64_t>(dim.max, 1)};
    return DescWithin(dims, dtype);
  }
  if (!count.IsKnown()) return DescOfUnknownRank(dtype);
  return DescWithin(std::vector<Bounds>(dims.size() - count.min), dtype);
}

static graphStatus InferReduction(Operator& op) {
  const TensorDesc x = op.GetInputDesc("x");
  const TensorDesc listed = op.GetInputDesc("axes");
  if (listed.GetShape().GetDimNum() > 1) {
    OP_LOGE("", "axes has shape %s; use a scalar or a vector", ShapeToString(listed));
    return GRAPH_FAILED;
  }
  if (HasUnknownRank(x)) return op.UpdateOutputDesc("y", DescOfUnknownRank(x.GetDataType()));
  const int64_t rank = RankOfReduced(x);
  const Bounds count = ElementCountBounds(listed);
  if (count.min > rank) {
    OP_LOGE("", "axes has shape %s, but x has rank %d; list each of its axes at most once",
            ShapeToString(listed), rank);
    return GRAPH_FAILED;
  }
  bool keep_dims = false;
  bool is_empty_a_noop = true;  // Only ReduceMean has a choice.
  op.GetAttr("keep_dims", keep_dims);
  op.GetAttr("noop_with_empty_axes", is_empty_a_noop);

  std::optional<std::vector<int64_t>> axes =
      count.max == 0 ? std::vector<int64_t>() : ReadIntegers(op, "axes");
  if (!axes) {
    return op.UpdateOutputDesc(
        "y", DescAfterUnknownAxes(DimBounds(x), count, keep_dims, x.GetDataType()));
  }
  if (CheckAxes("axes", *axes, rank) != GRAPH_SUCCESS) return GRAPH_FAILED;
  if (axes->empty() && !is_empty_a_noop) {
    axes->resize(rank);
    std::iota(axes->begin(), axes->end(), 0);
  }
  return op.UpdateOutputDesc(
      "y", DescWithin(DimsAfterReducing(DimBounds(x), *axes, keep_dims), x.GetDataType()));
}

// Checks an input that names one axis of x. Sets `axis`, counted from the first, if that is known.
static bool ReadAxisToWorkAlong(const Operator& op, const char* input,
                                std::optional<int64_t>& axis) {
  const TensorDesc x = op.GetInputDesc("x");
  const TensorDesc desc = op.GetInputDesc(input);
  if (!ElementCountBounds(desc).Contains(1)) {
    OP_LOGE("", "%s has shape %s; use a scalar or one element", input, ShapeToString(desc));
    return false;
  }
  if (HasUnknownRank(x)) return true;
  const int64_t rank = RankOfReduced(x);
  if (rank == 0) {
    OP_LOGE("", "x is a scalar, which has no axis for %s to name; use rank 1 or more", input);
    return false;
  }
  const std::optional<std::vector<int64_t>> values = ReadIntegers(op, input);
  if (!values) return true;
  if (CheckAxes(input, *values, rank) != GRAPH_SUCCESS) return false;
  axis = (values->front() + rank) % rank;
  return true;
}

static graphStatus InferArgExtreme(Operator& op) {
  DataType dtype = DT_INT64;
  op.GetAttr("dtype", dtype);
  if (dtype != DT_INT32 && dtype != DT_INT64) {
    OP_LOGE("", "attribute \"dtype\" is %s; use int32 or int64", ToString(dtype));
    return GRAPH_FAILED;
  }
  std::optional<int64_t> axis;
  if (!ReadAxisToWorkAlong(op, "dimension", axis)) return GRAPH_FAILED;
  const TensorDesc x = op.GetInputDesc("x");
  if (HasUnknownRank(x)) return op.UpdateOutputDesc("y", DescOfUnknownRank(dtype));
  const std::vector<Bounds> dims = DimBounds(x);
  if (!axis) return op.UpdateOutputDesc("y", DescAfterUnknownAxes(dims, {1, 1}, false, dtype));
  if (dims[*axis].max == 0) {
    OP_LOGE("", "x is %s, so axis %d has no element to choose; use an axis that is not empty",
            ShapeToString(x), *axis);
    return GRAPH_FAILED;
  }
  if (dtype == DT_INT32 && dims[*axis].min - 1 > INT32_MAX) {
    OP_LOGE("", "attribute \"dtype\" is int32, too small for axis %d of x %s; use int64", *axis,
            ShapeToString(x));
    return GRAPH_FAILED;
  }
  return op.UpdateOutputDesc("y", DescWithin(DimsAfterReducing(dims, {*axis}, false), dtype));
}

static graphStatus InferCumsum(Operator& op) {
  std::optional<int64_t> axis;
  return ReadAxisToWorkAlong(op, "axis", axis) ? opserve::InferSameAs(op, "x", "y") : GRAPH_FAILED;
}

// Narrows `dims` to what `other` allows too. False if they have nothing in common.
static bool NarrowToCommonDims(std::vector<Bounds>& dims, const std::vector<Bounds>& other) {
  if (dims.size() != other.size()) return false;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const std::optional<Bounds> both = Intersect(dims[axis], other[axis]);
    if (!both) return false;
    dims[axis] = *both;
  }
  return true;
}

static graphStatus InferAddN(Operator& op) {
  const int count = op.GetDynamicInputNum("x");
  if (count == 0) {
    OP_LOGE("", "x has no tensors; give at least one");
    return GRAPH_FAILED;
  }
  const DataType dtype = op.GetInputDesc(0).GetDataType();
  std::optional<std::vector<Bounds>> dims;
  for (int i = 0; i < count; ++i) {
    const TensorDesc x = op.GetInputDesc(i);
    if (x.GetDataType() != dtype) {
      OP_LOGE("", "x0 is %s but x%d is %s; give all the same dtype", ToString(dtype), i,
              ToString(x.GetDataType()));
      return GRAPH_FAILED;
    }
    if (HasUnknownRank(x)) continue;
    std::vector<Bounds> common = DimBounds(x);
    if (dims && !NarrowToCommonDims(common, *dims)) {
      OP_LOGE("", "x%d is %s, but those before it are %s; give all the same shape", i,
              ShapeToString(x), ShapeToString(DescWithin(*dims, dtype)));
      return GRAPH_FAILED;
    }
    dims = common;
  }
  return op.UpdateOutputDesc("y", dims ? DescWithin(*dims, dtype) : DescOfUnknownRank(dtype));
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
        "The sum is that of ReduceSum, but integers are summed in 64 bits, and their mean is "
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
        "Integers wrap around on overflow. The product of nothing is 1. axes is a scalar or a "
        "vector of distinct axes; if it is empty, nothing is reduced. With keep_dims, reduced "
        "axes stay, with size 1.")
    .Set("subTypeOfInferShape", "2")
    .WritesEveryByte()
    .CostPerElement(1);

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
        "With exclusive, each sum leaves out its own element; with reverse, sums run from the "
        "end. Floats are added in blocks, so the error grows only with the logarithm of the "
        "length, but two neighbouring sums may differ by a rounding even where the element "
        "between them is 0. Integers wrap around on overflow.")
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
