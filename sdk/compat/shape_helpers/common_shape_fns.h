// Checks and arithmetic on shapes that may be partly unknown. AnyShape is Shape or GeShape, and
// AnyDesc is TensorDesc or GeTensorDescPtr. Where one fails, it logs why; the last argument, the
// operator or its name, is not needed for that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "error_util.h"
#include "op_const.h"
#include "type_utils.h"

namespace opserve::compat {

using Dims = std::vector<int64_t>;

inline Dims DimsOf(const ge::TensorDesc& desc) { return desc.GetShape().GetDims(); }
inline Dims DimsOf(const ge::ConstGeTensorDescPtr& desc) { return desc->GetShape().GetDims(); }

template <typename... Parts>
ge::graphStatus Refuse(const Parts&... parts) {
  OpLog(OpLogLevel::kError, "%s", ge::ConcatString(parts...));
  return ge::GRAPH_FAILED;
}

template <typename AnyShape>
ge::graphStatus Give(const Dims& dims, AnyShape& out) {
  out = AnyShape(dims);
  return ge::GRAPH_SUCCESS;
}

template <typename AnyShape>
ge::graphStatus WithRankIn(const Dims& dims, int64_t min, int64_t max, const std::string& wanted,
                           AnyShape& out) {
  const auto rank = static_cast<int64_t>(dims.size());
  if (dims == ge::UNKNOWN_RANK || (rank >= min && rank <= max)) return Give(dims, out);
  return Refuse("shape ", ge::DebugString(dims), " has rank ", rank, ", but must have ", wanted);
}

}  // namespace opserve::compat

namespace ge {

inline std::string DTypeStr(DataType data_type) {
  return TypeUtils::DataTypeToSerialString(data_type);
}

template <typename AnyShape>
bool RankKnown(const AnyShape& shape) {
  return shape.GetDims() != UNKNOWN_RANK;
}

inline bool ValueKnown(const Shape& shape, size_t axis) { return shape.GetDim(axis) >= 0; }
inline bool ShapeFullyDefined(const GeShape& shape) { return !shape.IsUnknownShape(); }
inline bool ShapeFullDefined(const Shape& shape) {
  return ShapeFullyDefined(GeShape(shape.GetDims()));
}

inline Shape UnknownShapeOfRank(int64_t rank) {
  return Shape(std::vector<int64_t>(std::max<int64_t>(rank, 0), UNKNOWN_DIM));
}

inline graphStatus Scalar(Shape& out) { return opserve::compat::Give({}, out); }
inline graphStatus Vector(int64_t size, Shape& out) { return opserve::compat::Give({size}, out); }
inline graphStatus Matrix(int64_t rows, int64_t columns, Shape& out) {
  return opserve::compat::Give({rows, columns}, out);
}

// An unknown rank becomes `rank` unknown dims.
template <typename AnyDesc, typename AnyShape, typename Op>
graphStatus WithRank(const AnyDesc& desc, int64_t rank, AnyShape& out, const Op& /*op*/) {
  std::vector<int64_t> dims = opserve::compat::DimsOf(desc);
  if (dims == UNKNOWN_RANK) dims = UnknownShapeOfRank(rank).GetDims();
  return opserve::compat::WithRankIn(dims, rank, rank, ConcatString(rank), out);
}

// The same, in place.
template <typename Op>
graphStatus WithRankShape(GeShape& shape, int64_t rank, const Op& op) {
  return WithRank(TensorDesc(Shape(shape.GetDims())), rank, shape, op);
}

template <typename AnyDesc, typename AnyShape, typename Op>
graphStatus WithRankAtLeast(const AnyDesc& desc, int64_t rank, AnyShape& out, const Op& /*op*/) {
  return opserve::compat::WithRankIn(opserve::compat::DimsOf(desc), rank, INT64_MAX,
                                     ConcatString("at least ", rank), out);
}

template <typename AnyDesc, typename AnyShape, typename Op>
graphStatus WithRankAtMost(const AnyDesc& desc, int64_t rank, AnyShape& out, const Op& /*op*/) {
  return opserve::compat::WithRankIn(opserve::compat::DimsOf(desc), 0, rank,
                                     ConcatString("at most ", rank), out);
}

// Two dims, or two shapes, that must be equal; the result is as known as either of them.
inline graphStatus Merge(int64_t a, int64_t b, int64_t& out) {
  if (a != b && a != UNKNOWN_DIM && b != UNKNOWN_DIM) {
    return opserve::compat::Refuse("sizes ", a, " and ", b, " must be equal");
  }
  out = a == UNKNOWN_DIM ? b : a;
  return GRAPH_SUCCESS;
}

template <typename Op>
graphStatus WithValue(int64_t dim, int64_t value, int64_t& out, const Op& /*op*/) {
  return Merge(dim, value, out);
}

template <typename AnyShape, typename Op>
graphStatus Merge(const AnyShape& a, const AnyShape& b, AnyShape& out, const Op& /*op*/) {
  if (!RankKnown(a) || !RankKnown(b))
    return opserve::compat::Give((RankKnown(a) ? a : b).GetDims(), out);
  std::vector<int64_t> dims = a.GetDims();
  if (dims.size() != b.GetDimNum()) {
    return opserve::compat::Refuse("shapes ", DebugString(dims), " and ", DebugString(b.GetDims()),
                                   " must have one rank");
  }
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (Merge(dims[axis], b.GetDim(axis), dims[axis]) != GRAPH_SUCCESS) return GRAPH_FAILED;
  }
  return opserve::compat::Give(dims, out);
}

template <typename AnyShape>
graphStatus Concatenate(const AnyShape& first, const AnyShape& second, AnyShape& out) {
  if (!RankKnown(first) || !RankKnown(second)) return opserve::compat::Give(UNKNOWN_RANK, out);
  std::vector<int64_t> dims = first.GetDims();
  for (const int64_t dim : second.GetDims()) dims.push_back(dim);
  return opserve::compat::Give(dims, out);
}

// Every `stride`th dim in [begin, end). A negative bound counts from the last dim.
template <typename AnyShape, typename Op>
graphStatus SubShape(const AnyShape& shape, int64_t begin, int64_t end, int64_t stride,
                     AnyShape& out, const Op& /*op*/) {
  if (!RankKnown(shape)) return opserve::compat::Give(UNKNOWN_RANK, out);
  const auto rank = static_cast<int64_t>(shape.GetDimNum());
  const int64_t first = begin < 0 ? begin + rank : std::min(begin, rank);
  const int64_t last = end < 0 ? end + rank : std::min(end, rank);
  if (first < 0 || last < first || stride <= 0) {
    return opserve::compat::Refuse("shape ", DebugString(shape.GetDims()), " has no dims ", begin,
                                   ":", end, ":", stride);
  }
  std::vector<int64_t> dims;
  for (int64_t axis = first; axis < last; axis += std::min(stride, rank))
    dims.push_back(shape.GetDim(axis));
  return opserve::compat::Give(dims, out);
}

template <typename AnyShape, typename Op>
graphStatus ReplaceDim(const AnyShape& shape, int64_t axis, int64_t dim, AnyShape& out,
                       const Op& /*op*/) {
  std::vector<int64_t> dims = shape.GetDims();
  if (!RankKnown(shape)) return opserve::compat::Give(dims, out);
  const auto rank = static_cast<int64_t>(dims.size());
  if (axis < -rank || axis >= rank)
    return opserve::compat::Refuse("shape ", DebugString(dims), " has no axis ", axis);
  dims[axis < 0 ? axis + rank : axis] = dim;
  return opserve::compat::Give(dims, out);
}

// The shape that a tensor's values spell.
template <typename AnyShape, typename Op>
graphStatus MakeShapeFromShapeTensor(const Tensor& tensor, AnyShape& out, const Op& /*op*/) {
  const DataType data_type = tensor.GetTensorDesc().GetDataType();
  std::vector<int64_t> dims;
  if (GetConstIntData(tensor, data_type, dims)) return opserve::compat::Give(dims, out);
  return opserve::compat::Refuse("sizes must be 32- or 64-bit integers, but are ",
                                 DTypeStr(data_type));
}

// The same for an input. Without its values, the dims are unknown.
template <typename AnyShape, typename Op>
graphStatus MakeShapeFromShapeTensor(const Operator& op, const std::string& input, AnyShape& out,
                                     const Op& /*op*/) {
  if (Tensor values; op.GetInputConstData(input, values) == GRAPH_SUCCESS) {
    return MakeShapeFromShapeTensor(values, out, op);
  }
  const std::vector<int64_t> dims = op.GetInputDesc(input).GetShape().GetDims();
  const bool has_rank = dims.size() == 1 && dims[0] >= 0;
  return opserve::compat::Give(has_rank ? UnknownShapeOfRank(dims[0]).GetDims() : UNKNOWN_RANK,
                               out);
}

template <typename AnyShape>
graphStatus MakeShapeFromShapeTensor(const Operator& op, const std::string& input, AnyShape& out) {
  return MakeShapeFromShapeTensor(op, input, out, op);
}

// The dim that a tensor's one value spells.
template <typename Op>
graphStatus MakeDimForScalarInput(const Tensor& tensor, int64_t& out, const Op& op) {
  Shape values;
  if (MakeShapeFromShapeTensor(tensor, values, op) != GRAPH_SUCCESS) return GRAPH_FAILED;
  const std::vector<int64_t> dims = values.GetDims();
  if (dims.size() != 1)
    return opserve::compat::Refuse("a size must be one value, but is ", DebugString(dims));
  out = dims.front();
  return GRAPH_SUCCESS;
}

// Leaves the output's dtype alone.
inline graphStatus UnchangedShape(Operator& op, const std::string& input,
                                  const std::string& output) {
  TensorDesc desc = op.GetOutputDesc(output);
  desc.SetShape(op.GetInputDesc(input).GetShape());
  return op.UpdateOutputDesc(output, desc);
}

}  // namespace ge
