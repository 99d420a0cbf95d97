// The builder's If and Loop.
#include <algorithm>
#include <array>

#include "server/model/ir/builder.h"

namespace opserve::ir {
namespace {

template <typename T>
Tensor ScalarOf(DType dtype, T value) {
  return {.dtype = dtype, .data = Buffer::CopyOf(&value, sizeof(value))};
}

// Whether every tensor that `narrow` describes is one that `wide` does, where a dim of `wide` that
// is not `fixed`'s stands for any.
bool Covers(const Value& wide, const Value& fixed, const Value& narrow) {
  if (wide.tensor.dtype != DType::kUndefined && wide.tensor.dtype != narrow.tensor.dtype)
    return false;
  if (!wide.has_rank()) return true;
  if (!narrow.has_rank() || wide.dims.size() != narrow.dims.size()) return false;
  for (size_t axis = 0; axis < wide.dims.size(); ++axis) {
    if (wide.dims[axis] == fixed.dims[axis] && wide.dims[axis] != narrow.dims[axis]) return false;
  }
  return true;
}

std::vector<std::pair<Body::Axis, Body::Axis>> FindSameDims(const Graph& body,
                                                            size_t first_scanned) {
  std::map<Dim, Body::Axis> given;
  for (size_t place = 0; place < body.inputs.size(); ++place) {
    const std::vector<Dim>& dims = body.values[body.inputs[place]].dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) given.insert({dims[axis], {place, axis}});
  }
  std::vector<std::pair<Body::Axis, Body::Axis>> same;
  for (size_t place = first_scanned; place < body.outputs.size(); ++place) {
    const std::vector<Dim>& dims = body.values[body.outputs[place]].dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const auto found = given.find(dims[axis]);
      if (found == given.end() || dims[axis].number()) continue;
      same.emplace_back(Body::Axis{place, axis}, found->second);
    }
  }
  return same;
}

}  // namespace

Value Builder::EitherOf(const Value& a, const Value& b) {
  const bool is_typed = a.tensor.dtype != DType::kUndefined && b.tensor.dtype != DType::kUndefined;
  if (is_typed && a.tensor.dtype != b.tensor.dtype) {
    Refuse("one value is ", DTypeName(a.tensor.dtype), " in one case and ",
           DTypeName(b.tensor.dtype), " in another");
  }
  Value either;
  if (is_typed) either.tensor.dtype = a.tensor.dtype;
  if (!a.has_rank() || !b.has_rank() || a.dims.size() != b.dims.size()) return either;
  either.tensor.shape.clear();
  for (size_t axis = 0; axis < a.dims.size(); ++axis) {
    either.dims.push_back(a.dims[axis] == b.dims[axis] ? a.dims[axis] : inference_.names().New());
    either.tensor.shape.push_back(either.dims.back().number().value_or(kUnknownDim));
  }
  return either;
}

Vals Builder::If(Val condition, absl::FunctionRef<Vals()> then,
                 absl::FunctionRef<Vals()> otherwise) {
  if (const Tensor known = condition.known().tensor;
      known.dtype == DType::kBool && known.data.size() == 1) {
    return *known.data.data() != std::byte{0} ? then() : otherwise();
  }

  Node node = {.kind = Node::Kind::kIf, .inputs = {LocalId(condition)}};
  std::optional<std::vector<Value>> outputs;
  for (const absl::FunctionRef<Vals()> branch : {then, otherwise}) {
    try {
      Attach(InNewScope(branch), node);
    } catch (const Refusal& refusal) {
      const bool is_last_hope = !node.bodies.empty() && !outputs;
      if (!refusal.is_about_shapes || is_last_hope) throw;
      node.bodies.push_back({.graph = {}, .failure = refusal.status});
      continue;
    }
    const Graph& graph = node.bodies.back().graph;
    if (outputs && outputs->size() != graph.outputs.size()) {
      Refuse("its branches have ", outputs->size(), " and ", graph.outputs.size(), " outputs");
    }
    std::vector<Value> merged;
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const Value& output = graph.values[graph.outputs[i]];
      merged.push_back(EitherOf(output, outputs ? (*outputs)[i] : output));
    }
    outputs = std::move(merged);
  }
  return AddNode(std::move(node), *std::move(outputs));
}

Vals Builder::Loop(Val trips, Val condition, const Vals& initial,
                   absl::FunctionRef<LoopStep(Val, const Vals&)> step) {
  const Val yes = Constant(ScalarOf(DType::kBool, true));
  Node node = {.kind = Node::Kind::kLoop,
               .inputs = {LocalId(trips ? trips : Constant(ScalarOf(DType::kInt64, INT64_MAX))),
                          LocalId(condition ? condition : yes)}};
  std::vector<Value> first;
  for (const Val& value : initial) {
    node.inputs.push_back(LocalId(value));
    first.push_back(EitherOf(value.known(), value.known()));
  }

  // The body is built for the first values, and again for less until what it gives fits that.
  std::vector<Value> carried = first;
  const auto add_body = [&] {
    const Val iteration = Input({.dtype = DType::kInt64});
    Vals inputs;
    for (const Value& value : carried) {
      scopes_.back().graph.inputs.push_back(inputs.emplace_back(Append(value)).id());
    }
    const LoopStep next = step(iteration, inputs);
    if (next.carried.size() != inputs.size()) {
      Refuse("its body takes ", inputs.size(), " carried values, but gives ", next.carried.size());
    }
    Vals outputs = {next.goes_on ? next.goes_on : yes};
    outputs.insert(outputs.end(), next.carried.begin(), next.carried.end());
    outputs.insert(outputs.end(), next.scanned.begin(), next.scanned.end());
    return outputs;
  };
  // Each try builds all inner loops again, so those that lie deep start with free dims.
  constexpr int kTryWithoutDims = 4;
  constexpr int kTryWithoutRanks = 6;
  constexpr int kTryWithoutDTypes = 8;
  constexpr size_t kDeep = 4;
  Scope scope;
  for (int tries = scopes_.size() < kDeep ? 0 : kTryWithoutDims;; ++tries) {
    for (Value& value : carried) {
      if (tries == kTryWithoutDims && value.has_rank()) {
        value = inference_.ValueOf(
            {.dtype = value.tensor.dtype, .shape = Dims(value.dims.size(), kUnknownDim)});
      }
      if (tries == kTryWithoutRanks)
        value = {{.dtype = value.tensor.dtype, .shape = {kUnknownRank}}};
      if (tries == kTryWithoutDTypes) value = {};
    }
    scope = InNewScope(add_body);
    bool fits = true;
    for (size_t i = 0; i < carried.size(); ++i) {
      const Value& given = scope.graph.values[scope.graph.outputs[1 + i]];
      if (Covers(carried[i], first[i], given)) continue;
      fits = false;
      carried[i] = EitherOf(carried[i], given);
    }
    if (fits) break;
  }

  std::vector<Value> outputs;
  for (size_t i = 1; i < scope.graph.outputs.size(); ++i) {
    const bool is_carried = i <= carried.size();
    const Value& value = is_carried ? carried[i - 1] : scope.graph.values[scope.graph.outputs[i]];
    Tensor output = {.dtype = value.tensor.dtype, .shape = value.tensor.shape};
    if (!is_carried && value.has_rank()) output.shape.insert(output.shape.begin(), kUnknownDim);
    outputs.push_back(inference_.ValueOf(std::move(output)));
  }
  Attach(std::move(scope), node);
  node.bodies[0].same_dims = FindSameDims(node.bodies[0].graph, 1 + carried.size());
  return AddNode(std::move(node), std::move(outputs));
}

}  // namespace opserve::ir
