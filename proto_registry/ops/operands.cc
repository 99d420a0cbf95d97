#include "proto_registry/ops/operands.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ge {
namespace {

template <typename T>
Integers IntegersOf(const Tensor& tensor) {
  const T* values = reinterpret_cast<const T*>(tensor.GetData());
  const size_t count = tensor.GetSize() / sizeof(T);
  return {values, values + count};
}

}  // namespace

Input::Input(const Operator& op, const std::string& port) : Input(port, op.GetInputDesc(port)) {}

Input::Input(const Operator& op, const std::string& port, int index)
    : Input(port + std::to_string(index), op.GetDynamicInputDesc(port, index)) {}

Input::Input(std::string tensor_name, const TensorDesc& desc)
    : name(std::move(tensor_name)),
      dtype(desc.GetDataType()),
      format(desc.GetFormat()),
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

graphStatus CheckSameDType(const Operator& op, const char* first, const char* second) {
  // Most calls pass, and need not pay for the dims of an Input.
  if (op.GetInputDesc(first).GetDataType() == op.GetInputDesc(second).GetDataType())
    return GRAPH_SUCCESS;
  return CheckSameDType(Input(op, first), Input(op, second));
}

graphStatus CheckOneElement(const Operator& op, const std::string& port) {
  const TensorDesc desc = op.GetInputDesc(port);
  REFUSE_UNLESS(ElementCountBounds(desc).Contains(1),
                "%s has shape %s; use a scalar or one element", port, ShapeToString(desc));
  return GRAPH_SUCCESS;
}

std::optional<Dims> MatchDims(const Operator& op, const char* port, Dims pattern,
                              const std::string& wanted) {
  const Input input(op, port);
  if (!input.has_rank || Unify(pattern, input.dims)) return pattern;
  OP_LOGE("", "%s; use %s", input.Describe(), wanted);
  return std::nullopt;
}

std::optional<Integers> ReadIntegers(const Operator& op, const std::string& port) {
  Tensor tensor;
  if (op.GetInputConstData(port, tensor) != GRAPH_SUCCESS) return std::nullopt;
  return tensor.GetTensorDesc().GetDataType() == DT_INT32 ? IntegersOf<int32_t>(tensor)
                                                          : IntegersOf<int64_t>(tensor);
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

graphStatus CheckUnresolvedAxes(const char* field, Integers axes) {
  std::ranges::sort(axes);
  const auto twice = std::ranges::adjacent_find(axes);
  REFUSE_UNLESS(twice == axes.end(), "%s names axis %d twice; list each axis once", field, *twice);
  return GRAPH_SUCCESS;
}

graphStatus ReadAxis(const Operator& op, const char* port, const Input& x,
                     std::optional<int64_t>& axis) {
  RETURN_IF_REFUSED(ReadInteger(op, port, axis));
  if (!x.has_rank) axis.reset();
  if (axis) return ResolveAxis(port, x.name, x.rank, *axis);
  REFUSE_UNLESS(!x.has_rank || x.rank > 0,
                "%s is a scalar, which has no axis for %s to name; use rank 1 or more", x.name,
                port);
  return GRAPH_SUCCESS;
}

graphStatus CheckFiniteAttr(const Operator& op, const char* name) {
  float value = 0;
  op.GetAttr(name, value);
  REFUSE_UNLESS(std::isfinite(value), "attribute \"%s\" is %g; use a finite number", name, value);
  return GRAPH_SUCCESS;
}

graphStatus ReadIndexType(const Operator& op, const char* name, DataType& dtype) {
  op.GetAttr(name, dtype);
  REFUSE_UNLESS(dtype == DT_INT32 || dtype == DT_INT64,
                "attribute \"%s\" is %s; use int32 or int64", name, ToString(dtype));
  return GRAPH_SUCCESS;
}

}  // namespace ge
