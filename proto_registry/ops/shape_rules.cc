#include "proto_registry/ops/shape_rules.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/shape.h"
#include "graph/operator_reg.h"

namespace ge {
namespace {

// The operator API's form of Bounds.
using Range = std::pair<int64_t, int64_t>;

Range ToRange(Bounds bounds) {
  return {bounds.min, bounds.max == Bounds::kUnbounded ? UNKNOWN_DIM : bounds.max};
}

Bounds ToBounds(Range range) {
  return {range.first, range.second == UNKNOWN_DIM ? Bounds::kUnbounded : range.second};
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? Bounds::kUnbounded : product;
}

std::string DimToString(Bounds dim) {
  if (dim.IsKnown()) return std::to_string(dim.min);
  if (dim.max == Bounds::kUnbounded) return dim.min == 0 ? "?" : std::to_string(dim.min) + "..";
  return std::to_string(dim.min) + ".." + std::to_string(dim.max);
}

template <typename T>
std::vector<int64_t> IntegersOf(const Tensor& tensor) {
  const T* values = reinterpret_cast<const T*>(tensor.GetData());
  return {values, values + tensor.GetSize() / sizeof(T)};
}

graphStatus InferBroadcast(Operator& op, DataType dtype) {
  op.UpdateOutputDesc("y", DescOfUnknownRank(dtype));
  return opserve::InferBroadcastShape(op, {"x1", "x2"}, "y");
}

}  // namespace

std::optional<Bounds> Intersect(Bounds a, Bounds b) {
  const Bounds both = {std::max(a.min, b.min), std::min(a.max, b.max)};
  if (both.min > both.max) return std::nullopt;
  return both;
}

bool HasUnknownRank(const TensorDesc& desc) { return desc.GetShape().GetDims() == UNKNOWN_RANK; }

std::vector<Bounds> DimBounds(const TensorDesc& desc) {
  std::vector<Range> ranges;
  desc.GetShapeRange(ranges);
  const std::vector<int64_t> dims = desc.GetShape().GetDims();
  std::vector<Bounds> bounds(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != UNKNOWN_DIM) {
      bounds[i] = {dims[i], dims[i]};
    } else if (i < ranges.size()) {
      bounds[i] = ToBounds(ranges[i]);
    }
  }
  return bounds;
}

Bounds ElementCountBounds(const TensorDesc& desc) {
  if (HasUnknownRank(desc)) return {};
  Bounds count = {1, 1};
  for (const Bounds dim : DimBounds(desc)) {
    count = {SaturatingProduct(count.min, dim.min), SaturatingProduct(count.max, dim.max)};
  }
  return count;
}

TensorDesc DescWithin(const std::vector<Bounds>& dims, DataType dtype) {
  std::vector<int64_t> shape;
  std::vector<Range> ranges;
  bool ranges_say_more = false;
  for (const Bounds dim : dims) {
    shape.push_back(dim.IsKnown() ? dim.min : UNKNOWN_DIM);
    ranges.push_back(ToRange(dim));
    ranges_say_more |= !dim.IsKnown() && ranges.back() != ToRange({});
  }
  TensorDesc desc(Shape(shape), FORMAT_ND, dtype);
  if (ranges_say_more) desc.SetShapeRange(ranges);
  return desc;
}

TensorDesc DescOfUnknownRank(DataType dtype) {
  return TensorDesc(Shape(UNKNOWN_RANK), FORMAT_ND, dtype);
}

TensorDesc DescOfDynamicVector(Bounds length, DataType dtype) {
  TensorDesc desc(Shape(UNKNOWN_SHAPE), FORMAT_ND, dtype);
  desc.SetShapeRange({ToRange(length)});
  return desc;
}

std::string ToString(DataType dtype) {
  return opserve::DTypeName(static_cast<opserve::DType>(dtype));
}

std::string ToString(const std::vector<int64_t>& values) { return opserve::ShapeToString(values); }

std::string ShapeToString(const TensorDesc& desc) {
  if (HasUnknownRank(desc)) return "[...]";
  std::string text;
  for (const Bounds dim : DimBounds(desc)) text += (text.empty() ? "" : ",") + DimToString(dim);
  return "[" + text + "]";
}

graphStatus CheckAxes(const char* field, const std::vector<int64_t>& axes, int64_t rank) {
  std::vector<bool> is_listed(rank);
  for (const int64_t axis : axes) {
    if (rank == 0) {
      OP_LOGE("", "%s has %d, but the input is a scalar; use an empty list", field, axis);
      return GRAPH_FAILED;
    }
    if (axis < -rank || axis >= rank) {
      OP_LOGE("", "%s has %d, but the input has rank %d; use a value in [%d, %d]", field, axis,
              rank, -rank, rank - 1);
      return GRAPH_FAILED;
    }
    const int64_t index = axis < 0 ? axis + rank : axis;
    if (is_listed[index]) {
      OP_LOGE("", "%s is %s, which names axis %d twice; list each axis once", field, ToString(axes),
              index);
      return GRAPH_FAILED;
    }
    is_listed[index] = true;
  }
  return GRAPH_SUCCESS;
}

std::optional<std::vector<int64_t>> ReadIntegers(const Operator& op, const std::string& input) {
  Tensor tensor;
  if (op.GetInputConstData(input, tensor) != GRAPH_SUCCESS) return std::nullopt;
  return tensor.GetTensorDesc().GetDataType() == DT_INT32 ? IntegersOf<int32_t>(tensor)
                                                          : IntegersOf<int64_t>(tensor);
}

graphStatus VerifySameDType(const Operator& op) {
  const DataType x1 = op.GetInputDesc("x1").GetDataType();
  const DataType x2 = op.GetInputDesc("x2").GetDataType();
  if (x1 == x2) return GRAPH_SUCCESS;
  OP_LOGE("", "x1 is %s but x2 is %s; give both the same dtype", ToString(x1), ToString(x2));
  return GRAPH_FAILED;
}

graphStatus InferBroadcastArithmetic(Operator& op) {
  return InferBroadcast(op, op.GetInputDesc("x1").GetDataType());
}

graphStatus InferBroadcastComparison(Operator& op) { return InferBroadcast(op, DT_BOOL); }

}  // namespace ge
