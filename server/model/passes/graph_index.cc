#include "server/model/passes/graph_index.h"

#include "server/model/fusions/fusion.h"

namespace opserve::ir {

GraphIndex::GraphIndex(Graph& graph) : graph_(graph), uses_(graph.values.size()) {
  for (const ValueId output : graph.outputs) uses_[output].is_output = true;
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    const bool measures = node.IsBuiltIn("Shape");
    bool follows_from_shapes = node.IsPure();
    for (const ValueId input : node.inputs) {
      Uses& uses = uses_[input];
      uses.is_measured |= measures;
      if (measures) continue;
      follows_from_shapes &= uses.follows_from_shapes || graph.values[input].is_constant();
      if (uses.readers.empty() || uses.readers.back() != position) uses.readers.push_back(position);
    }
    for (const ValueId output : node.outputs) {
      uses_[output].maker = static_cast<int64_t>(position);
      uses_[output].follows_from_shapes = follows_from_shapes;
    }
  }
}

const Node* GraphIndex::MakerOf(ValueId value) const {
  const bool is_made = uses_[value].maker >= 0 && !graph_.values[value].is_constant();
  return is_made ? &graph_.nodes[uses_[value].maker] : nullptr;
}

const Node* GraphIndex::OnlyReaderOf(ValueId value) const {
  const Uses& uses = uses_[value];
  return uses.readers.size() == 1 && !uses.is_output ? &graph_.nodes[uses.readers[0]] : nullptr;
}

bool GraphIndex::StaysWithin(ValueId value, const Nodes& nodes) const {
  const Uses& uses = uses_[value];
  return !uses.is_output && uses.readers.size() <= nodes.size() &&
         std::ranges::all_of(uses.readers, [&](size_t reader) { return nodes.contains(reader); });
}

bool GraphIndex::AreEnclosed(const Nodes& nodes, ValueId result) const {
  return std::ranges::all_of(nodes, [&](size_t position) {
    return std::ranges::all_of(graph_.nodes[position].outputs, [&](ValueId output) {
      return output == result || StaysWithin(output, nodes);
    });
  });
}

bool GraphIndex::IsFree(const Node& node) const {
  return node.IsPure() && node.group == nullptr && node.declared_outputs.empty() &&
         !node.outputs.empty() && !uses_[node.outputs[0]].follows_from_shapes;
}

void GraphIndex::Group(const Nodes& nodes, const std::shared_ptr<Fusion>& fusion) const {
  if (!AreEnclosed(nodes, graph_.nodes[*nodes.rbegin()].outputs[0])) return;
  fusion->node_count = nodes.size();
  for (const size_t position : nodes) graph_.nodes[position].group = fusion;
}

ValueId AddValue(Graph& graph, Tensor tensor) {
  Value& value = graph.values.emplace_back(Value{std::move(tensor)});
  if (IsFullyKnown(value.tensor.shape)) {
    for (const int64_t dim : value.tensor.shape) value.dims.emplace_back(dim);
  }
  return static_cast<ValueId>(graph.values.size() - 1);
}

void InsertNodes(Graph& graph, std::multimap<size_t, Node> nodes) {
  if (nodes.empty()) return;
  std::vector<Node> all;
  auto next = nodes.begin();
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    while (next != nodes.end() && next->first == position) all.push_back(std::move(next++->second));
    all.push_back(std::move(graph.nodes[position]));
  }
  graph.nodes = std::move(all);
}

}  // namespace opserve::ir
