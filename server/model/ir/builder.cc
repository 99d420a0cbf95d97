#include "server/model/ir/builder.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "proto_registry/port_assignment.h"
#include "server/engine/call_memory.h"
#include "server/model/limits.h"

namespace opserve::ir {
namespace {

std::vector<std::string> PortNamesFor(const Prototype& prototype, size_t count) {
  const std::vector<Port>& ports = prototype.inputs;
  const auto dynamic =
      static_cast<size_t>(std::ranges::count(ports, PortKind::kDynamic, &Port::kind));
  const size_t spare = count - std::min(count, ports.size() - dynamic);
  if (dynamic == 0 ? spare > 0 : spare % dynamic != 0) {
    const auto name_of = [](std::string* out, const Port& port) { *out += port.name; };
    Refuse(prototype.op_type, ": ", count,
           " inputs do not fit its ports: ", absl::StrJoin(ports, ", ", name_of));
  }
  std::vector<std::string> names;
  for (const Port& port : ports) {
    const size_t taken = port.kind == PortKind::kDynamic ? spare / dynamic : 1;
    for (uint32_t i = 0; i < taken; ++i) names.push_back(TensorName(port, i));
  }
  return names;
}

}  // namespace

size_t OutlineBytesOf(const Value& value) {
  const size_t data_bytes = value.tensor.data.size();
  return sizeof(Value) + sizeof(Node) + value.tensor.name.size() +
         (value.dims.size() + value.elements.size()) * sizeof(Dim) +
         (data_bytes <= kSmallValueBytes ? data_bytes : 0);
}

const Value& Val::known() const {
  if (builder_ == nullptr) Refuse("a tensor that it needs is left out");
  return builder_->scopes_.at(scope_).graph.values.at(id_);
}

DType Val::dtype() const {
  if (known().tensor.dtype == DType::kUndefined) throw NotYetKnown();
  return known().tensor.dtype;
}

int64_t Val::rank() const {
  if (!known().has_rank()) throw NotYetKnown();
  return std::ssize(known().tensor.shape);
}

int64_t Val::Axis(int64_t axis) const {
  if (axis >= -rank() && axis < rank()) return axis < 0 ? axis + rank() : axis;
  throw Refusal{InvalidArgument(TypeAndShape(known().tensor), " has no axis ", axis),
                /*is_about_shapes=*/true};
}

int64_t Val::dim(int64_t axis) const {
  const int64_t size = known().tensor.shape[Axis(axis)];
  if (size == kUnknownDim) throw NotYetKnown();
  return size;
}

std::vector<int64_t> Val::dims() const {
  const Dims& shape = known().tensor.shape;
  if (!IsFullyKnown(shape)) throw NotYetKnown();
  return {shape.begin(), shape.end()};
}

Tensor Site::ValuesOf(size_t input) const {
  const Value& value = (input < inputs_.size() ? inputs_[input] : Val()).known();
  if (!value.is_constant()) throw NotYetKnown{input};
  return value.tensor;
}

void Site::Promise(size_t output, Tensor description) {
  promises_[output] = {.dtype = description.dtype, .shape = std::move(description.shape)};
}

absl::StatusOr<Graph> Builder::Build(const Engine& engine, const Cancellation& cancellation,
                                     Infers infers, absl::FunctionRef<Vals(Builder&)> add) try {
  Builder builder(engine, cancellation, infers);
  Graph graph = builder.InNewScope([&] { return add(builder); }).graph;
  graph.charge = builder.charge_;
  return graph;
} catch (const Refusal& refusal) {
  return refusal.status;
} catch (const NotYetKnown&) {
  return Internal("an importer asked for a shape that is not known");
} catch (const std::bad_alloc&) {
  return ResourceExhausted("the server ran out of memory");
}

absl::StatusOr<Graph> Builder::BuildPostponed(const Engine& engine,
                                              const Cancellation& cancellation, const Node& node,
                                              std::span<const Tensor> inputs,
                                              std::set<size_t>& read) {
  const auto add = [&](Builder& builder) {
    Vals given;
    for (const Tensor& input : inputs) {
      given.push_back(builder.Input({.dtype = input.dtype, .shape = input.shape}));
    }
    while (true) {
      Vals site_inputs(node.is_given.size());
      std::vector<size_t> places;  // Among `inputs`.
      for (size_t i = 0, place = 0; i < site_inputs.size(); place += node.is_given[i++] ? 1 : 0) {
        places.push_back(place);
        if (node.is_given[i]) site_inputs[i] = given[place];
      }
      try {
        Site site(builder, site_inputs);
        Vals outputs = (*node.recipe)(site);
        outputs.resize(node.outputs.size());
        for (Val& output : outputs) {
          if (!output) output = builder.Constant({.dtype = DType::kFloat, .shape = {0}});
        }
        return outputs;
      } catch (const NotYetKnown& unknown) {
        if (!unknown.values_of_input) throw;
        const size_t place = places.at(*unknown.values_of_input);
        read.insert(place);
        Tensor constant = inputs[place];
        constant.data = Buffer::CopyOf(constant.data.data(), constant.data.size());
        given[place] = builder.Weights(std::move(constant));  // The program's cache counts it.
      }
    }
  };
  return Build(engine, cancellation, Infers::kAll, [&](Builder& builder) {
    return builder.OnBehalfOf(node.source, [&] { return add(builder); });
  });
}

Vals Builder::OnBehalfOf(std::shared_ptr<const Source> source, absl::FunctionRef<Vals()> add) {
  source_.swap(source);
  const absl::Cleanup restore = [&] { source_.swap(source); };
  try {
    return add();
  } catch (Refusal& refusal) {
    if (!std::exchange(refusal.is_cited, true)) {
      refusal.status = WithContext(source_->citation, refusal.status);
    }
    throw;
  }
}

Val Builder::Append(Value value) {
  if (++value_count_ > limits::kMaxModelValues) {
    Refuse("the model takes more than the limit of ", limits::kMaxModelValues,
           " tensors to compute");
  }
  // Compiling makes a copy.
  if (absl::Status fits = charge_->Add(2 * OutlineBytesOf(value)); !fits.ok()) {
    throw Refusal{std::move(fits)};
  }
  std::vector<Value>& values = scopes_.back().graph.values;
  values.push_back(std::move(value));
  return {this, scopes_.size() - 1, static_cast<ValueId>(values.size() - 1)};
}

Val Builder::Input(Tensor description) {
  description.data = {};
  const Val input = Append(inference_.ValueOf(std::move(description)));
  scopes_.back().graph.inputs.push_back(input.id());
  return input;
}

void Builder::CountNodeBytes(size_t bytes) {
  node_bytes_ += bytes;
  if (node_bytes_ > limits::kMaxModelNodeBytes) {
    Refuse("with its functions inlined, the model's names and lists take more than the limit of ",
           limits::kMaxModelNodeBytes >> 20, " MiB");
  }
  if (absl::Status fits = charge_->Add(bytes); !fits.ok()) throw Refusal{std::move(fits)};
}

Val Builder::Constant(Tensor tensor) {
  if (tensor.data.size() > kSmallValueBytes) {
    absl::Status fits = MoveData(tensor, engine_.allocator(), engine_.pool());
    if (!fits.ok()) throw Refusal{std::move(fits)};
  }
  return Weights(std::move(tensor));
}

Val Builder::Weights(Tensor tensor) {
  if (const absl::Status status = CheckTensor(tensor); !status.ok()) throw Refusal{status};
  if (!tensor.data || !tensor.data.IsAligned()) {
    tensor.data = Buffer::CopyOf(tensor.data.data(), tensor.data.size());
  }
  return Append(inference_.ValueOf(std::move(tensor)));
}

ValueId Builder::LocalId(Val value) {
  Value outer = value.known();
  if (value.scope_ == scopes_.size() - 1) return value.id_;
  Scope& scope = scopes_.back();
  const auto [entry, is_new] = scope.local_ids.try_emplace({value.scope_, value.id_});
  if (!is_new) return entry->second;
  if (!outer.is_constant()) scope.captured.push_back(value);
  return entry->second = Append(std::move(outer)).id();
}

Vals Builder::AddNode(Node node, std::vector<Value> outputs) {
  if (const absl::Status status = cancellation_.Check(); !status.ok()) throw Refusal{status};
  Vals added;
  for (Value& output : outputs) {
    node.outputs.push_back(added.emplace_back(Append(std::move(output))).id());
  }
  node.source = source_;
  scopes_.back().graph.nodes.push_back(std::move(node));
  return added;
}

Vals Builder::Add(std::shared_ptr<const Op> op, const Vals& inputs, AttrMap attrs,
                  std::vector<Tensor> declared_outputs, std::vector<std::string> ports) {
  if (ports.empty()) ports = PortNamesFor(op->prototype(), inputs.size());
  if (ports.size() < inputs.size()) {
    Refuse("it has ", inputs.size(), " inputs, but ", op->prototype().op_type, " is to take ",
           ports.size());
  }
  Node node = {.op = std::move(op),
               .attrs = std::move(attrs),
               .declared_outputs = std::move(declared_outputs)};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    node.inputs.push_back(LocalId(inputs[i]));
    node.ports.push_back(std::move(ports[i]));
  }
  const bool is_built_in = node.op->is_built_in();
  return InferAndAdd(std::move(node), is_built_in);
}

Vals Builder::Call(std::shared_ptr<const Callee> callee, const Vals& inputs) {
  const bool is_built_in = !callee->uses_plugins();
  Node node = {.kind = Node::Kind::kCall, .callee = std::move(callee)};
  for (const Val& input : inputs) node.inputs.push_back(LocalId(input));
  return InferAndAdd(std::move(node), is_built_in);
}

Vals Builder::InferAndAdd(Node node, bool is_built_in) {
  const bool infers = infers_ == Infers::kAll || (infers_ == Infers::kBuiltIns && is_built_in);
  absl::StatusOr<std::vector<Value>> outputs =
      infers ? inference_.OutputsOf(node, scopes_.back().graph.values)
             : inference_.DeclaredOutputsOf(node);
  if (!outputs.ok()) throw Refusal{outputs.status(), absl::IsInvalidArgument(outputs.status())};
  return AddNode(std::move(node), *std::move(outputs));
}

Vals Builder::Expand(const Vals& inputs, size_t output_count, Recipe recipe) {
  Site site(*this, inputs);
  try {
    Vals outputs = recipe(site);
    outputs.resize(output_count);
    return outputs;
  } catch (const NotYetKnown&) {
    Node node = {.kind = Node::Kind::kPostponed,
                 .recipe = std::make_shared<const Recipe>(std::move(recipe))};
    for (const Val& input : inputs) {
      node.is_given.push_back(static_cast<bool>(input));
      if (input) node.inputs.push_back(LocalId(input));
    }
    std::vector<Value> outputs(output_count);
    for (const auto& [output, promise] : site.promises()) {
      if (output < output_count) outputs[output] = inference_.ValueOf(promise);
    }
    return AddNode(std::move(node), std::move(outputs));
  }
}

Builder::Scope Builder::InNewScope(absl::FunctionRef<Vals()> add) {
  Scope& scope = scopes_.emplace_back();
  const absl::Cleanup leave = [this] { scopes_.pop_back(); };
  for (const Val& output : add()) scope.graph.outputs.push_back(LocalId(output));
  for (const Val& outer : scope.captured) {
    scope.graph.inputs.push_back(scope.local_ids.at({outer.scope_, outer.id_}));
  }
  return std::move(scope);
}

void Builder::Attach(Scope scope, Node& node) {
  Body& body = node.bodies.emplace_back(Body{std::move(scope.graph)});
  for (const Val& outer : scope.captured) {
    body.captures.push_back(node.inputs.size());
    node.inputs.push_back(LocalId(outer));
  }
}

}  // namespace opserve::ir
