#include "proto_registry/ops/shape_rules.h"

namespace ge {

graphStatus SetY(Operator& op, const std::optional<Dims>& dims, DataType dtype, Format format) {
  TensorDesc y = DescOf(dims, dtype);
  y.SetFormat(format);
  return op.UpdateOutputDesc("y", y);
}

TensorDesc DescLike(const Input& x, const std::optional<Dims>& dims) {
  TensorDesc desc = DescOf(dims, x.dtype);
  desc.SetFormat(x.format);
  return desc;
}

graphStatus InferShapeOfX(Operator& op, DataType dtype) {
  TensorDesc y = op.GetInputDesc("x");
  y.SetDataType(dtype);
  return op.UpdateOutputDesc("y", y);
}

graphStatus InferBroadcast(Operator& op, const std::vector<std::string>& inputs, const char* output,
                           DataType dtype) {
  op.UpdateOutputDesc(output, DescOfUnknownRank(dtype));
  RETURN_IF_REFUSED(opserve::InferBroadcastShape(op, inputs, output));
  for (const std::string& name : inputs) {
    const TensorDesc input = op.GetInputDesc(name);
    if (input.GetFormat() == FORMAT_ND) continue;
    TensorDesc result = op.GetOutputDesc(output);
    if (input.GetShape().GetDimNum() != result.GetShape().GetDimNum()) continue;
    result.SetFormat(input.GetFormat());
    return op.UpdateOutputDesc(output, result);
  }
  return GRAPH_SUCCESS;
}

graphStatus VerifySameDType(const Operator& op) { return CheckSameDType(op, "x1", "x2"); }

graphStatus InferBroadcastArithmetic(Operator& op) {
  return InferBroadcast(op, {"x1", "x2"}, "y", op.GetInputDesc("x1").GetDataType());
}

graphStatus InferBroadcastComparison(Operator& op) {
  return InferBroadcast(op, {"x1", "x2"}, "y", DT_BOOL);
}

graphStatus DimsAtCoordinates(const Input& x, const Input& indices, std::optional<Dims>& dims) {
  if (!indices.has_rank) return GRAPH_SUCCESS;
  REFUSE_UNLESS(indices.rank > 0, "indices is a scalar; put coordinates along its last axis");
  if (!x.has_rank) return GRAPH_SUCCESS;
  Bounds coordinates = indices.dims.back();
  REFUSE_UNLESS(Unify(coordinates, {0, x.rank}),
                "%s, but %s; use at most %d coordinates along the last axis of indices",
                indices.Describe(), x.Describe(), x.rank);
  if (!coordinates.IsKnown()) return GRAPH_SUCCESS;
  dims = Dims(indices.dims.begin(), indices.dims.end() - 1);
  dims->insert(dims->end(), x.dims.begin() + coordinates.min, x.dims.end());
  return GRAPH_SUCCESS;
}

graphStatus CheckElementIndices(const Input& x, const Input& indices, const char* field,
                                int64_t axis) {
  if (!x.has_rank) return GRAPH_SUCCESS;
  RETURN_IF_REFUSED(ResolveAxis(field, x.name, x.rank, axis));
  if (!indices.has_rank) return GRAPH_SUCCESS;
  REFUSE_UNLESS(indices.rank == x.rank, "%s but %s; give both the same rank", x.Describe(),
                indices.Describe());
  for (int64_t other = 0; other < x.rank; ++other) {
    REFUSE_UNLESS(other == axis || indices.dims[other].min <= x.dims[other].max,
                  "%s but %s; make %s no larger on axis %d", x.Describe(), indices.Describe(),
                  indices.name, other);
  }
  return GRAPH_SUCCESS;
}

}  // namespace ge
