#include <algorithm>

#include "server/model/passes/passes.h"

namespace opserve::ir {

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const ValueId output : graph.outputs) ++uses[output];
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++uses[input];
  }
  return uses;
}

std::vector<bool> FindNeededNodes(const Graph& graph) {
  std::vector<bool> is_used(graph.values.size());
  for (const ValueId output : graph.outputs) is_used[output] = true;
  const auto must_be_computed = [&](ValueId output) {
    return is_used[output] && !graph.values[output].is_constant();
  };
  std::vector<bool> is_needed(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    is_needed[i] = std::ranges::any_of(graph.nodes[i].outputs, must_be_computed);
    if (!is_needed[i]) continue;
    for (const ValueId input : graph.nodes[i].inputs) is_used[input] = true;
  }
  return is_needed;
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
