#include "proto_registry/ops/array/layout_rules.h"

#include <utility>

namespace ge::layout {
namespace {

// An empty tensor may have a dim of exactly kUnbounded.
bool HasNoBound(Bounds dim) { return dim.max == Bounds::kUnbounded && !dim.IsKnown(); }

}  // namespace

std::optional<Bounds> Plus(Bounds dim, Bounds more) {
  if (__builtin_add_overflow(dim.min, more.min, &dim.min)) return std::nullopt;
  if (__builtin_add_overflow(dim.max, more.max, &dim.max)) dim.max = Bounds::kUnbounded;
  return dim;
}

std::optional<Bounds> Minus(Bounds dim, int64_t less) {
  if (dim.max < less) return std::nullopt;
  return Bounds{dim.min > less ? dim.min - less : 0, HasNoBound(dim) ? dim.max : dim.max - less};
}

std::optional<Bounds> Times(Bounds dim, int64_t factor) {
  if (__builtin_mul_overflow(dim.min, factor, &dim.min)) return std::nullopt;
  if (__builtin_mul_overflow(dim.max, factor, &dim.max)) dim.max = Bounds::kUnbounded;
  return dim;
}

std::optional<Bounds> Divided(Bounds dim, int64_t divisor) {
  const Bounds quotient = {dim.min / divisor + (dim.min % divisor == 0 ? 0 : 1),
                           HasNoBound(dim) ? dim.max : dim.max / divisor};
  if (quotient.min > quotient.max) return std::nullopt;
  return quotient;
}

bool Unify(Bounds& dim, Bounds other) {
  const std::optional<Bounds> both = Intersect(dim, other);
  if (both) dim = *both;
  return both.has_value();
}

Input::Input(const Operator& op, const std::string& port) : Input(port, op.GetInputDesc(port)) {}

Input::Input(const Operator& op, const std::string& port, int index)
    : Input(port + std::to_string(index), op.GetDynamicInputDesc(port, index)) {}

Input::Input(std::string tensor_name, const TensorDesc& desc)
    : name(std::move(tensor_name)),
      dtype(desc.GetDataType()),
      has_rank(!HasUnknownRank(desc)),
      dims(has_rank ? DimBounds(desc) : Dims()),
      rank(std::ssize(dims)) {}

std::string Input::Describe() const {
  return name + " is " + (has_rank ? DimsToString(dims) : "[...]");
}

graphStatus CheckSameDType(const Input& a, const Input& b) {
  REFUSE_UNLESS(a.dtype == b.dtype, "%s is %s but %s is %s; give both the same dtype", a.name,
                ToString(a.dtype), b.name, ToString(b.dtype));
  return GRAPH_SUCCESS;
}

graphStatus CheckOneElement(const Operator& op, const std::string& port) {
  const TensorDesc desc = op.GetInputDesc(port);
  REFUSE_UNLESS(ElementCountBounds(desc).Contains(1),
                "%s is a tensor of shape %s; use a scalar or one element", port,
                ShapeToString(desc));
  return GRAPH_SUCCESS;
}

graphStatus ReadInteger(const Operator& op, const std::string& port,
                        std::optional<int64_t>& value) {
  RETURN_IF_REFUSED(CheckOneElement(op, port));
  if (const std::optional<Integers> values = ReadIntegers(op, port)) value = values->front();
  return GRAPH_SUCCESS;
}

graphStatus ReadDim(const Operator& op, const std::string& port, Bounds& dim) {
  std::optional<int64_t> value;
  RETURN_IF_REFUSED(ReadInteger(op, port, value));
  REFUSE_UNLESS(!value || *value >= 0, "%s is %d; use 0 or more", port, *value);
  dim = value ? Exactly(*value) : Bounds();
  return GRAPH_SUCCESS;
}

graphStatus ReadList(const Operator& op, const std::string& port, int64_t max_length,
                     IntegerList& list) {
  const TensorDesc desc = op.GetInputDesc(port);
  list.length = ElementCountBounds(desc);
  REFUSE_UNLESS(desc.GetShape().GetDimNum() <= 1 && list.length.min <= max_length,
                "%s is a tensor of shape %s; use a vector of at most %d %s", port,
                ShapeToString(desc), max_length, max_length == kMaxRank ? "dims" : "values");
  list.values = list.length.max == 0 ? Integers() : ReadIntegers(op, port);
  return GRAPH_SUCCESS;
}

graphStatus ReadListPerAxis(const Operator& op, const std::string& port, Input& x,
                            IntegerList& list) {
  RETURN_IF_REFUSED(ReadList(op, port, kMaxRank, list));
  if (!x.has_rank && list.length.IsKnown()) {
    x.has_rank = true;
    x.rank = list.length.min;
    x.dims.resize(x.rank);
  }
  REFUSE_UNLESS(!x.has_rank || list.length.Contains(x.rank),
                "%s has shape %s, but %s; give one value for each axis", port,
                DimsToString({list.length}), x.Describe());
  return GRAPH_SUCCESS;
}

graphStatus ReadShape(const Operator& op, const std::string& port, std::optional<Dims>& dims) {
  IntegerList list;
  RETURN_IF_REFUSED(ReadList(op, port, kMaxRank, list));
  if (list.length.IsKnown()) dims = Dims(list.length.min);
  for (size_t axis = 0; list.values && axis < list.values->size(); ++axis) {
    const int64_t dim = (*list.values)[axis];
    REFUSE_UNLESS(dim >= 0, "%s[%d] is %d; use dims of 0 or more", port, axis, dim);
    (*dims)[axis] = Exactly(dim);
  }
  return GRAPH_SUCCESS;
}

graphStatus ResolveAxis(const char* field, const std::string& tensor, int64_t rank, int64_t& axis) {
  REFUSE_UNLESS(rank > 0, "%s names axis %d, but %s is a scalar; use a tensor of rank 1 or more",
                field, axis, tensor);
  REFUSE_UNLESS(axis >= -rank && axis < rank,
                "%s names axis %d, but %s has rank %d; use a value in [%d, %d]", field, axis,
                tensor, rank, -rank, rank - 1);
  if (axis < 0) axis += rank;
  return GRAPH_SUCCESS;
}

graphStatus ResolveAxes(const char* field, const std::string& tensor, int64_t rank,
                        Integers& axes) {
  std::vector<bool> is_listed(rank);
  for (int64_t& axis : axes) {
    RETURN_IF_REFUSED(ResolveAxis(field, tensor, rank, axis));
    REFUSE_UNLESS(!is_listed[axis], "%s names axis %d twice; list each axis once", field, axis);
    is_listed[axis] = true;
  }
  return GRAPH_SUCCESS;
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

TensorDesc DescOf(const std::optional<Dims>& dims, DataType dtype) {
  return dims ? DescWithin(*dims, dtype) : DescOfUnknownRank(dtype);
}

graphStatus SetY(Operator& op, const std::optional<Dims>& dims, DataType dtype) {
  return op.UpdateOutputDesc("y", DescOf(dims, dtype));
}

std::string DimsToString(const Dims& dims) { return ShapeToString(DescWithin(dims, DT_FLOAT)); }

}  // namespace ge::layout
