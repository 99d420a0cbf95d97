#include "server/model/ir/dim_rules.h"

#include <algorithm>
#include <map>

#include "core/text/element_text.h"

namespace opserve::ir {
namespace {

struct Operands {
  const Value& operator[](size_t input) const { return values[node.inputs[input]]; }

  template <typename T>
  T AttrOr(const char* name, T otherwise) const {
    const auto found = node.attrs.find(name);
    if (found == node.attrs.end()) return otherwise;
    const T* const value = std::get_if<T>(&found->second);
    is_odd |= value == nullptr;
    return value == nullptr ? otherwise : *value;
  }

  // A constant input's axes, counted from the front. Empty if they are not known.
  std::vector<size_t> Axes(size_t input, size_t rank) const {
    std::vector<size_t> axes;
    if (!(*this)[input].is_constant()) return axes;
    for (const std::optional<Dim>& axis : ElementsOf((*this)[input]).value_or(PartialDims())) {
      axes.push_back(FromFront(*axis->number(), rank));
    }
    return axes;
  }

  static size_t FromFront(int64_t axis, size_t rank) { return axis < 0 ? axis + rank : axis; }

  const Node& node;
  std::span<const Value> values;
  DimNames& names;
  mutable bool is_odd = false;  // An attribute has a type that binding would widen.
};

PartialDims AllOf(const Value& value) { return {value.dims.begin(), value.dims.end()}; }

PartialDims Broadcast(PartialDims dims, std::span<const Dim> others, DimNames& names) {
  if (dims.size() < others.size()) dims.insert(dims.begin(), others.size() - dims.size(), Dim(1));
  for (size_t i = 1; i <= others.size(); ++i) {
    std::optional<Dim>& dim = dims[dims.size() - i];
    const Dim& other = others[others.size() - i];
    if (!dim || *dim == other || other == Dim(1)) continue;
    dim = *dim == Dim(1) ? other : names.Of(DimNames::Operation::kBroadcast, *dim, other);
  }
  return dims;
}

PartialDims OfElementwise(const Operands& x) {
  PartialDims dims;
  for (size_t i = 0; i < x.node.inputs.size(); ++i) dims = Broadcast(dims, x[i].dims, x.names);
  return dims;
}

PartialDims OfProduct(const Operands& x) {
  const std::span a(x[0].dims);
  const std::span b(x[1].dims);
  PartialDims dims = Broadcast({a.begin(), a.end() - 2}, b.first(b.size() - 2), x.names);
  dims.emplace_back(a[a.size() - (x.AttrOr("adj_x1", false) ? 1 : 2)]);
  dims.emplace_back(b[b.size() - (x.AttrOr("adj_x2", false) ? 2 : 1)]);
  return dims;
}

PartialDims OfTranspose(const Operands& x) {
  PartialDims dims;
  for (const size_t axis : x.Axes(1, x[0].dims.size())) dims.emplace_back(x[0].dims[axis]);
  return dims;
}

PartialDims OfGather(const Operands& x) {
  const std::vector<size_t> axis = x.Axes(2, x[0].dims.size());
  if (axis.empty() || x.AttrOr<int64_t>("batch_dims", 0) != 0) return {};
  PartialDims dims = AllOf(x[0]);
  dims.insert(dims.erase(dims.begin() + static_cast<int64_t>(axis[0])), x[1].dims.begin(),
              x[1].dims.end());
  return dims;
}

PartialDims OfReduction(const Operands& x) {
  const std::vector<size_t> axes = x.Axes(1, x[0].dims.size());
  if (axes.empty() || !x.AttrOr("keep_dims", false)) return {};
  PartialDims dims = AllOf(x[0]);
  for (const size_t axis : axes) dims[axis] = Dim(1);
  return dims;
}

PartialDims OfUnsqueeze(const Operands& x) {
  const auto axes = x.AttrOr<std::vector<int64_t>>("axes", {});
  PartialDims dims(x[0].dims.size() + axes.size());
  for (const int64_t axis : axes) dims[Operands::FromFront(axis, dims.size())] = Dim(1);
  auto kept = x[0].dims.begin();
  for (std::optional<Dim>& dim : dims) {
    if (!dim) dim = *kept++;
  }
  return dims;
}

std::optional<Dim> ProductOf(const PartialDims& dims) {
  std::optional<Dim> product(1);
  for (const std::optional<Dim>& dim : dims) {
    product = product && dim ? product->Times(*dim) : std::nullopt;
  }
  return product;
}

PartialDims OfReshape(const Operands& x) {
  if (x.node.attrs.contains("axis") || x.node.attrs.contains("num_axes")) return {};
  PartialDims dims = ElementsOf(x[1]).value_or(PartialDims());
  for (size_t axis = 0; !x.AttrOr("allowzero", true) && axis < dims.size(); ++axis) {
    if (dims[axis] != Dim(0)) continue;
    dims[axis] = axis < x[0].dims.size() ? std::optional(x[0].dims[axis]) : std::nullopt;
  }
  if (const auto rest = std::ranges::find(dims, Dim(-1)); rest != dims.end()) {
    *rest = Dim(1);
    const std::optional<Dim> all = ProductOf(AllOf(x[0]));
    const std::optional<Dim> stated = ProductOf(dims);
    *rest = all && stated ? all->Over(*stated) : std::nullopt;
  }
  return dims;
}

PartialDims OfExpand(const Operands& x) {
  const std::optional<PartialDims> shape = ElementsOf(x[1]);
  return shape ? Broadcast(*shape, x[0].dims, x.names) : PartialDims();
}

PartialDims DimsOfOutput(const Operands& x) {
  const Node& node = x.node;
  if (node.IsAmong({"Add", "Sub", "Mul", "RealDiv", "Pow", "Maximum", "Minimum", "SelectV2",
                    "Equal", "Less", "LessEqual", "Greater", "GreaterEqual", "LogicalAnd",
                    "LogicalOr"})) {
    return OfElementwise(x);
  }
  if (node.IsAmong({"Cast", "Identity", "Neg", "Sqrt", "Reciprocal", "Exp", "Erf", "Tanh", "Relu",
                    "Gelu", "Sigmoid", "IsNan", "LogicalNot", "SoftmaxV2", "LayerNorm",
                    "DynamicQuantizeLinear"})) {
    return AllOf(x[0]);
  }
  if (node.IsAmong({"ReduceMean", "ReduceSum", "ReduceMax"})) return OfReduction(x);
  if (node.IsBuiltIn("BatchMatMulV2")) return OfProduct(x);
  if (node.IsBuiltIn("Transpose")) return OfTranspose(x);
  if (node.IsBuiltIn("GatherV2")) return OfGather(x);
  if (node.IsBuiltIn("Unsqueeze")) return OfUnsqueeze(x);
  if (node.IsBuiltIn("Reshape")) return OfReshape(x);
  if (node.IsBuiltIn("Expand")) return OfExpand(x);
  if (node.IsBuiltIn("Fill")) return ElementsOf(x[0]).value_or(PartialDims());
  return {};
}

}  // namespace

std::optional<PartialDims> ElementsOf(const Value& value) {
  const Tensor& tensor = value.tensor;
  const std::optional<int64_t> count = ElementCount(tensor.shape);
  if ((tensor.dtype != DType::kInt64 && tensor.dtype != DType::kInt32) || !count ||
      std::cmp_greater(*count, kMostElements)) {
    return std::nullopt;
  }
  if (!value.elements.empty()) return value.elements;
  PartialDims elements(*count);
  for (size_t i = 0; value.is_constant() && i < elements.size(); ++i) {
    elements[i] = Dim(std::get<int64_t>(ElementAt(tensor, i)));
  }
  return elements;
}

PartialDims DimsByRule(const Node& node, std::span<const Value> values, DimNames& names) {
  const auto has_rank = [&](ValueId input) { return values[input].has_rank(); };
  if (!std::ranges::all_of(node.inputs, has_rank)) return {};
  const Operands operands = {node, values, names};
  PartialDims dims = DimsOfOutput(operands);
  return operands.is_odd ? PartialDims() : dims;
}

PartialDims ElementsByRule(const Node& node, std::span<const Value> values, DimNames& names) {
  const Operands x = {node, values, names};
  if (node.IsBuiltIn("Shape")) return AllOf(x[0]);
  if (node.IsBuiltIn("Cast") && x.AttrOr("dst_type", DType::kUndefined) == DType::kInt64) {
    return x[0].elements;
  }
  // int32 may well wrap around.
  if (!node.IsAmong({"Add", "Mul"}) || x[0].tensor.dtype != DType::kInt64 ||
      x[0].tensor.shape.size() > 1 || x[1].tensor.shape.size() > 1) {
    return {};
  }
  const std::optional<PartialDims> a = ElementsOf(x[0]);
  const std::optional<PartialDims> b = ElementsOf(x[1]);
  if (!a || !b || a->empty() || b->empty()) return {};
  PartialDims results(std::max(a->size(), b->size()));
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<Dim>& left = (*a)[i % a->size()];
    const std::optional<Dim>& right = (*b)[i % b->size()];
    if (!left || !right || !left->IsNeverNegative() || !right->IsNeverNegative()) continue;
    results[i] = node.IsBuiltIn("Mul") ? left->Times(*right)
                                       : names.Of(DimNames::Operation::kSum, *left, *right);
  }
  return results;
}

bool MovesElements(const Node& node) {
  return node.IsAmong(
      {"GatherV2", "ConcatV2", "StridedSliceV2", "Reshape", "Squeeze", "Unsqueeze", "Identity"});
}

}  // namespace opserve::ir
