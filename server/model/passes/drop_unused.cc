#include <algorithm>

#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

std::vector<bool> FindNeededNodes(const Graph& graph, bool even_for_constants = false) {
  std::vector<bool> is_used(graph.values.size());
  for (const ValueId output : graph.outputs) is_used[output] = true;
  std::vector<bool> is_needed(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    is_needed[i] = std::ranges::any_of(node.outputs, [&](ValueId output) {
      return (is_used[output] || node.is_check) &&
             (even_for_constants || !graph.values[output].is_constant());
    });
    if (!is_needed[i]) continue;
    for (const ValueId input : node.inputs) is_used[input] = true;
  }
  return is_needed;
}

}  // namespace

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const ValueId output : graph.outputs) ++uses[output];
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  return uses;
}

void MarkChecks(Graph& graph) {
  const std::vector<bool> is_needed = FindNeededNodes(graph);
  const std::vector<bool> leads_out = FindNeededNodes(graph, /*even_for_constants=*/true);
  std::vector<bool> is_measured(graph.values.size());
  const auto needs_check = [&](ValueId output) {
    return is_measured[output] && !graph.values[output].is_constant();
  };
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    if (leads_out[i] && node.IsBuiltIn("Shape")) is_measured[node.inputs[0]] = true;
    node.is_check = !is_needed[i] && std::ranges::any_of(node.outputs, needs_check);
  }
}

void DropUnused(Graph& graph) {
  const std::vector<bool> is_needed = FindNeededNodes(graph);
  std::vector<Node> needed;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (is_needed[i]) needed.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(needed);

  const std::vector<int> uses = CountUses(graph);
  for (size_t value = 0; value < uses.size(); ++value) {
    if (uses[value] == 0) graph.values[value].tensor.data = {};
  }
}

}  // namespace opserve::ir
