#include "server/model/ir/inference.h"

#include <algorithm>
#include <numeric>

#include "core/element.h"
#include "core/status.h"
#include "server/model/ir/dim_rules.h"

namespace opserve::ir {
namespace {

// A plugin's shape function may refuse to work without a dim, or without values that it takes
// for a shape. A built-in's never does.
bool MayWorkLater(const Op& op, std::span<const Tensor> inputs) {
  const bool reads_values = op.prototype().info.shape_source == ShapeSource::kInputValues;
  return !op.is_built_in() && std::ranges::any_of(inputs, [&](const Tensor& input) {
    const bool is_like_shape =
        input.shape.size() <= 2 && (input.dtype == DType::kInt32 || input.dtype == DType::kInt64);
    return !IsFullyKnown(input.shape) || (!input.data && (reads_values || is_like_shape));
  });
}

// A plugin's kernel may have the last word on a shape that looks known.
void Loosen(const Op& op, Tensor& output) {
  const ShapeSource source = op.prototype().info.shape_source;
  const bool is_up_to_kernel =
      source == ShapeSource::kKernel || source == ShapeSource::kKernelWithinRange;
  if (op.is_built_in() || !is_up_to_kernel || !IsFullyKnown(output.shape)) return;
  output.shape = {kUnknownRank};
  output.ranges.clear();
}

// Any dtype will do for checking the rest of a call.
void GiveAnyDType(const Prototype& prototype, Tensor& input) {
  const Port* nearest = nullptr;
  for (const Port& port : prototype.inputs) {
    const bool is_dynamic = port.kind == PortKind::kDynamic;
    if (input.name == port.name || (is_dynamic && !nearest && input.name.starts_with(port.name))) {
      nearest = &port;
    }
  }
  if (nearest != nullptr && !nearest->dtypes.empty()) input.dtype = nearest->dtypes.ToVector()[0];
}

absl::StatusOr<std::vector<Tensor>> DeclaredOutputs(const Prototype& prototype, OpCall call) {
  for (Tensor& input : call.inputs) {
    if (input.dtype == DType::kUndefined) GiveAnyDType(prototype, input);
  }
  absl::StatusOr<BoundCall> bound =
      BindToPrototype(prototype, std::move(call), InputValues::kOptional);
  if (!bound.ok()) return WithContext(prototype.op_type, bound.status());
  return std::move(bound->outputs.tensors);
}

bool IsSmall(const Tensor& tensor) {
  return IsFullyKnown(tensor.shape) &&
         ByteSize(tensor.dtype, tensor.shape).value_or(SIZE_MAX) <= kSmallValueBytes;
}

// Takes over what a rule found, where the shape function knew less.
void Refine(const PartialDims& dims, Value& value) {
  if (!value.has_rank() || dims.size() != value.dims.size()) return;
  Tensor& tensor = value.tensor;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (tensor.shape[axis] != kUnknownDim || !dims[axis] || !dims[axis]->IsNeverNegative())
      continue;
    value.dims[axis] = *dims[axis];
    const std::optional<int64_t> number = dims[axis]->number();
    if (!number) continue;
    tensor.shape[axis] = *number;
    if (!tensor.ranges.empty()) tensor.ranges[axis] = {*number, *number};
  }
  if (IsFullyKnown(tensor.shape)) tensor.ranges.clear();
}

void SetElements(PartialDims elements, Value& value) {
  const Tensor& tensor = value.tensor;
  if (elements.empty() || ElementCount(tensor.shape) != std::ssize(elements)) return;
  const size_t size = SizeOf(tensor.dtype);
  std::vector<std::byte> bytes(size * elements.size());
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::optional<int64_t> number = elements[i] ? elements[i]->number() : std::nullopt;
    if (number && StoreElement(*number, tensor.dtype, &bytes[i * size]).ok()) continue;
    value.elements = std::move(elements);
    return;
  }
  value.tensor.data = Buffer::CopyOf(bytes.data(), bytes.size());
}

}  // namespace

OpCall CallOf(const Node& node, std::vector<Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].name = node.ports[i];
  return {node.op->prototype().op_type, std::move(inputs), node.attrs, node.declared_outputs};
}

Value Inference::ValueOf(Tensor tensor) {
  Value value = {std::move(tensor)};
  if (!value.has_rank()) return value;
  for (const int64_t dim : value.tensor.shape) {
    value.dims.push_back(dim == kUnknownDim ? names_.New() : Dim(dim));
  }
  return value;
}

// Where inference has to wait, this only validates.
absl::StatusOr<std::vector<Tensor>> Inference::Describe(const Node& node,
                                                        std::vector<Tensor> inputs) const {
  if (node.callee) return node.callee->Infer(std::move(inputs), engine_, cancellation_);
  const Op& op = *node.op;
  OpCall call = CallOf(node, std::move(inputs));
  if (std::ranges::count(call.inputs, DType::kUndefined, &Tensor::dtype) == 0) {
    absl::StatusOr<BoundCall> bound = engine_.Infer(op, call, cancellation_);
    if (bound.ok()) return std::move(bound->outputs.tensors);
    const bool was_refused =
        absl::IsInvalidArgument(bound.status()) || absl::IsInternal(bound.status());
    if (!was_refused || !MayWorkLater(op, call.inputs)) return bound.status();
  }
  return DeclaredOutputs(op.prototype(), std::move(call));
}

absl::StatusOr<std::vector<Value>> Inference::DeclaredOutputsOf(const Node& node) {
  const std::vector<Tensor> unknown(node.inputs.size(), Value().tensor);
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<Tensor> described,
                           node.callee
                               ? node.callee->UnknownOutputs()
                               : DeclaredOutputs(node.op->prototype(), CallOf(node, unknown)));
  std::vector<Value> outputs(described.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].tensor.name = described[i].name;
  return outputs;
}

absl::StatusOr<std::vector<Value>> Inference::OutputsOf(const Node& node,
                                                        std::span<const Value> values) {
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) {
    Tensor& tensor = inputs.emplace_back(values[input].tensor);
    if (tensor.data.size() > kSmallValueBytes) tensor.data = {};
  }
  OPSERVE_ASSIGN_OR_RETURN(std::vector<Tensor> described, Describe(node, std::move(inputs)));
  std::vector<Value> outputs;
  for (Tensor& output : described) {
    if (node.op) Loosen(*node.op, output);
    outputs.push_back(ValueOf(std::move(output)));
  }
  if (!node.IsPure() || outputs.empty() || outputs[0].tensor.dtype == DType::kUndefined) {
    return outputs;
  }

  Refine(DimsByRule(node, values, names_), outputs[0]);
  EvaluateIfSmall(node, values, outputs);
  if (outputs[0].is_constant()) return outputs;
  SetElements(
      MovesElements(node) ? MovedElements(node, values) : ElementsByRule(node, values, names_),
      outputs[0]);
  return outputs;
}

std::optional<std::vector<Tensor>> Inference::Evaluate(const Node& node,
                                                       std::vector<Tensor> inputs) const {
  absl::StatusOr<OpResult> result =
      engine_.Run(node.op, CallOf(node, std::move(inputs)), cancellation_);
  if (!result.ok()) return std::nullopt;
  for (Tensor& output : result->outputs) {
    // A pooled buffer is never this small.
    const Buffer& data = output.data;
    if (data.size() <= kSmallValueBytes) output.data = Buffer::CopyOf(data.data(), data.size());
  }
  return std::move(result->outputs);
}

void Inference::EvaluateIfSmall(const Node& node, std::span<const Value> values,
                                std::vector<Value>& outputs) {
  const auto is_small = [](const Value& value) { return IsSmall(value.tensor); };
  if (!std::ranges::all_of(outputs, is_small)) return;
  std::vector<Tensor> inputs;
  for (const ValueId input : node.inputs) {
    if (!values[input].is_constant() || !is_small(values[input])) return;
    inputs.push_back(values[input].tensor);
  }
  std::optional<std::vector<Tensor>> results = Evaluate(node, std::move(inputs));
  for (size_t i = 0; results && i < outputs.size(); ++i) {
    outputs[i] = ValueOf(std::move((*results)[i]));
  }
}

// The operator itself says where elements go: it is run on their serial numbers.
PartialDims Inference::MovedElements(const Node& node, std::span<const Value> values) const {
  PartialDims all;
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value& value = values[node.inputs[i]];
    Tensor& input = inputs.emplace_back(value.tensor);
    if (!node.ports[i].starts_with('x')) {
      if (!value.is_constant() || !IsSmall(input)) return {};
      continue;
    }
    const std::optional<PartialDims> elements = ElementsOf(value);
    if (!elements) return {};
    std::vector<int64_t> serials(elements->size());
    std::iota(serials.begin(), serials.end(), std::ssize(all));
    all.insert(all.end(), elements->begin(), elements->end());
    input.dtype = DType::kInt64;
    input.data = Buffer::Of(std::move(serials));
  }
  const std::optional<std::vector<Tensor>> outputs = Evaluate(node, std::move(inputs));
  if (!outputs || outputs->front().data.As<int64_t>().size() > kMostElements) return {};
  PartialDims moved;
  for (const int64_t serial : outputs->front().data.As<int64_t>()) moved.push_back(all[serial]);
  return moved;
}

absl::StatusOr<std::vector<Value>> Inference::ValuesOf(const Graph& graph,
                                                       std::span<const Tensor> inputs) {
  std::vector<Value> values;
  values.reserve(graph.values.size());
  for (const Value& value : graph.values) values.push_back(ValueOf(value.tensor));
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = ValueOf(inputs[i]);
  for (const Node& node : graph.nodes) {
    if (node.kind != Node::Kind::kOp && node.kind != Node::Kind::kCall) continue;
    absl::StatusOr<std::vector<Value>> outputs = OutputsOf(node, values);
    if (!outputs.ok()) return WithContext(node.source->citation, outputs.status());
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      values[node.outputs[i]] = std::move(outputs->at(i));
    }
  }
  return values;
}

}  // namespace opserve::ir
