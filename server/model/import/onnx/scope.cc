#include "server/model/import/onnx/scope.h"

#include "core/text/text.h"
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/plugin_nodes.h"
#include "server/model/import/onnx/survey.h"
#include "server/model/limits.h"

namespace opserve::onnx {
namespace {

// Apart from tensors, whose data copies share.
size_t BytesOfNode(const NodeDef& node) {
  size_t bytes = node.name.size() + node.op_type.size();
  for (const auto* const names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) bytes += sizeof(std::string) + name.size();
  }
  for (const auto& [name, attr] : node.attrs) {
    bytes +=
        sizeof(attr) + name.size() + (std::holds_alternative<Tensor>(attr) ? 0 : AttrBytes(attr));
  }
  return bytes;
}

bool DrawsFromASeed(const NodeDef& node) {
  return node.attrs.contains("seed") && (node.op_type != "Dropout" || node.inputs.size() > 2);
}

// A recipe outlives the file, so it has a copy of the node.
Vals AddLowered(ir::Builder& builder, NodeDef node, int64_t opset, const Vals& inputs) {
  if (!node.graphs.empty())
    Refuse("attribute ", Quote(node.graphs.begin()->first), " is not supported");
  const Lower& lower = AllLowerings().at(node.op_type).lower;
  const size_t output_count = node.outputs.size();
  auto recipe = [&lower, node = std::move(node), opset](ir::Site& site) -> Vals {
    OnnxNode seen(node, opset, site);
    Outputs outputs = lower(seen);
    seen.CheckAllWasRead();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (seen.wants_output(i) && (i >= outputs.size() || !outputs[i])) {
        Refuse("output ", i, " is not supported in opset ", opset);
      }
    }
    return outputs;
  };
  return builder.Expand(inputs, output_count, std::move(recipe));
}

}  // namespace

void Scope::Define(const std::string& name, Val value) {
  if (name.size() > limits::kMaxNameBytes) {
    Refuse("the name ", Quote(name), " is longer than the limit of ", limits::kMaxNameBytes,
           " bytes");
  }
  if (!values_.emplace(name, value).second) Refuse("two values are named ", Quote(name));
}

Val Scope::Find(const std::string& name) const {
  if (const auto found = values_.find(name); found != values_.end()) return found->second;
  if (outer_ != nullptr) return outer_->Find(name);
  Refuse(Quote(name), " is no input, initializer or output of a node");
}

Vals Scope::AddNodes(absl::FunctionRef<size_t(const NodeDef&)> number) {
  const absl::StatusOr<std::vector<size_t>> order = OrderOfNodes(graph_);
  if (!order.ok()) throw ir::Refusal{order.status()};
  const absl::flat_hash_map<std::string, Val> given = values_;
  for (const Tensor& initializer : graph_.initializers) {
    if (!given.contains(initializer.name)) Define(initializer.name, builder_.Weights(initializer));
  }
  for (const size_t index : *order) {
    const NodeDef& node = graph_.nodes[index];
    source_index_ = number(node);
    const ir::Source source = {
        Cat("node ", Quote(NameOf(node)), " (", Printable(node.op_type, 80), ")", call_citation_),
        source_index_};
    builder_.OnBehalfOf(std::make_shared<const ir::Source>(source), [&] {
      Vals outputs = AddNode(node);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (node.outputs[i].empty()) continue;
        if (i >= outputs.size() || !outputs[i]) Refuse("it has no output ", i);
        Define(node.outputs[i], outputs[i]);
      }
      return outputs;
    });
  }
  Vals outputs;
  for (const ValueDef& output : graph_.outputs) outputs.push_back(Find(output.description.name));
  return outputs;
}

Vals Scope::AddNode(const NodeDef& written) const {
  if (!written.flaw.ok()) throw ir::Refusal{written.flaw};
  NodeDef node = written;
  for (const auto& [name, reference] : written.references) {
    if (function_attrs_ == nullptr)
      Refuse("attribute ", Quote(name), " refers to that of no function");
    const auto found = function_attrs_->find(reference);
    if (found != function_attrs_->end()) node.attrs[name] = found->second;
  }
  builder_.CountNodeBytes(BytesOfNode(node));
  Vals inputs;
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Val() : Find(name));

  if (const FunctionDef* const function = model_.FunctionFor(node))
    return Inline(*function, node, inputs);
  if (!node.domain.empty() || AdapterFor(node, opsets_, builder_.engine().registry()) != nullptr) {
    return AddPluginNode(builder_, node, opsets_, inputs, graph_.declared);
  }
  if (IsControlFlow(node)) return AddControlFlow(*this, node, inputs);
  if (is_repeated_ && DrawsFromASeed(node)) {
    Refuse("\"seed\" is not supported within a Loop or a Scan; leave it out");
  }
  return AddLowered(builder_, std::move(node), opset(), inputs);
}

Vals Scope::AddInner(const Vals& inputs) {
  builder_.CountNodeBytes((graph_.inputs.size() + graph_.outputs.size()) * sizeof(ValueDef));
  for (size_t i = 0; i < inputs.size(); ++i) Define(graph_.inputs[i].description.name, inputs[i]);
  return AddNodes([index = source_index_](const NodeDef& /*node*/) { return index; });
}

Vals Scope::AddSubgraph(const NodeDef& node, const char* attribute, const Vals& inputs) const {
  const auto found = node.graphs.find(attribute);
  if (found == node.graphs.end()) Refuse("attribute \"", attribute, "\" is missing");
  const GraphDef& graph = *found->second;
  if (graph.inputs.size() < inputs.size()) {
    Refuse("its ", attribute, " takes ", graph.inputs.size(), " inputs, but gets ", inputs.size());
  }
  Scope inner(*this, graph, opsets_);
  inner.outer_ = this;
  inner.function_attrs_ = function_attrs_;
  inner.is_repeated_ |= node.op_type != "If";
  return inner.AddInner(inputs);
}

Vals Scope::Inline(const FunctionDef& function, const NodeDef& call, const Vals& inputs) const {
  if (inputs.size() > function.body.inputs.size() || !call.graphs.empty()) {
    Refuse("its function takes ", function.body.inputs.size(), " inputs, and no graphs");
  }
  AttrMap attrs = call.attrs;
  attrs.insert(function.defaults.begin(), function.defaults.end());
  Scope inner(*this, function.body, function.opsets);
  inner.function_attrs_ = &attrs;
  if (call_citation_.empty()) {
    inner.call_citation_ =
        Cat(" within node ", Quote(NameOf(call)), " (", Printable(call.op_type, 80), ")");
  }
  Vals all = inputs;
  all.resize(function.body.inputs.size());
  return inner.AddInner(all);
}

}  // namespace opserve::onnx
