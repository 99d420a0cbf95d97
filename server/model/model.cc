#include "server/model/model.h"

#include <algorithm>
#include <ranges>

#include "core/status.h"
#include "server/model/callee.h"
#include "server/model/ir/builder.h"

namespace opserve {
namespace {

// Inference does not look into subgraphs.
ir::Graph OutlineOf(ir::Graph graph) {
  for (ir::Value& value : graph.values) {
    if (value.tensor.data.size() > ir::kSmallValueBytes) value.tensor.data = {};
  }
  for (ir::Node& node : graph.nodes) node.bodies.clear();
  graph.charge.reset();
  return graph;
}

// Leaves out the names of nodes that lead to no output, and says whether there are any.
bool HideUnusedNodes(ImportedGraph& imported) {
  const ir::Graph& graph = imported.graph;
  std::vector<bool> leads_out(graph.values.size());
  for (const ir::ValueId output : graph.outputs) leads_out[output] = true;
  std::vector<bool> is_used(imported.node_names.size());
  for (const ir::Node& node : std::views::reverse(graph.nodes)) {
    if (std::ranges::none_of(node.outputs, [&](ir::ValueId id) { return leads_out[id]; })) continue;
    is_used[node.source->index] = true;
    for (const ir::ValueId input : node.inputs) leads_out[input] = true;
  }
  for (size_t i = 0; i < is_used.size(); ++i) {
    if (!is_used[i]) imported.node_names[i].clear();
  }
  return std::ranges::count(is_used, false) > 0;
}

size_t HeapBytesOf(const ImportedGraph& outline) {
  size_t bytes = 0;
  for (const ir::Value& value : outline.graph.values) bytes += ir::OutlineBytesOf(value);
  for (const auto& [name, value] : outline.node_outputs)
    bytes += 2 * sizeof(std::string) + name.size();
  for (const GraphNode& node : outline.description.nodes) {
    bytes += sizeof(node) + 3 * node.name.size();
    for (const std::string& input : node.inputs) bytes += sizeof(std::string) + input.size();
  }
  return bytes;
}

void NoteWhatIsUsed(const ir::Graph& graph, Model& model) {
  for (const ir::Node& node : graph.nodes) {
    model.uses_plugins |= node.op != nullptr && !node.op->is_built_in();
    for (const ir::Body& body : node.bodies) NoteWhatIsUsed(body.graph, model);
    if (node.callee == nullptr) continue;
    const Model& called = ModelCallee::Of(node).model();
    model.uses_plugins |= called.uses_plugins;
    model.depth = std::max(model.depth, called.depth + 1);
    if (called.isolated_op) model.isolated_op = called.isolated_op;
  }
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Model::Bind(std::vector<Tensor> inputs,
                                                InputValues values) const {
  const std::vector<Tensor>& declared = description().inputs;
  if (declared.empty() && !inputs.empty()) return InvalidArgument("it takes no inputs");
  OPSERVE_ASSIGN_OR_RETURN(inputs, BindInputs(declared, std::move(inputs), values));
  for (Tensor& input : inputs) {
    if (ignores_formats) input.format = Format::kNd;
  }
  return inputs;
}

absl::StatusOr<GraphShapes> Model::Infer(std::span<const Tensor> inputs, const Engine& engine,
                                         const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<ir::Value> values,
                           ir::Inference(engine, cancellation).ValuesOf(outline.graph, inputs));
  const auto describe = [&](const std::string& as, ir::ValueId value) {
    Tensor tensor = values[value].tensor;
    tensor.name = as;
    tensor.data = {};
    return tensor;
  };
  GraphShapes found;
  for (size_t i = 0; i < outline.graph.outputs.size(); ++i) {
    found.outputs.push_back(describe(outline.description.outputs[i], outline.graph.outputs[i]));
  }
  for (const auto& [as, value] : outline.node_outputs)
    found.node_outputs.push_back(describe(as, value));
  return found;
}

Model Compile(ImportedGraph imported, const Engine& engine, const Cancellation& cancellation,
              ir::Passes passes) {
  Model model = {std::move(imported)};
  ImportedGraph& outline = model.outline;
  model.has_unused_nodes = outline.checks_ahead && HideUnusedNodes(outline);
  for (const ir::Node& node : outline.graph.nodes) {
    if (node.op != nullptr && node.op->waiting_threads() != nullptr) model.isolated_op = node.op;
  }
  NoteWhatIsUsed(outline.graph, model);
  for (Tensor& constant : outline.description.constants) constant.data = {};

  ir::Graph graph = std::exchange(outline.graph, OutlineOf(outline.graph));
  ir::Optimize(graph, engine, cancellation, passes);
  model.program = std::make_shared<const Program>(std::move(graph));
  model.heap_bytes = HeapBytesOf(outline) + model.program->heap_bytes();
  return model;
}

absl::StatusOr<std::shared_ptr<const Model>> KeepLoaded(Model model, Allocator& budget) {
  OPSERVE_ASSIGN_OR_RETURN(model.reservation, budget.Allocate(model.heap_bytes));
  return std::make_shared<const Model>(std::move(model));
}

}  // namespace opserve
