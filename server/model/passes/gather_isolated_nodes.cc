#include <algorithm>
#include <map>

#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

constexpr size_t kNoGroup = SIZE_MAX;

// Each node is in one group. Isolated nodes share one only if equally many such nodes lead to
// them, so none of them feeds another, and no two groups wait for each other.
std::vector<std::vector<size_t>> GroupNodes(const Graph& graph, size_t width) {
  std::vector<std::vector<size_t>> groups;
  std::vector<size_t> depth_of_value(graph.values.size());
  std::map<size_t, size_t> open_group_by_depth;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    size_t depth = 0;
    for (const ValueId input : node.inputs) depth = std::max(depth, depth_of_value[input]);
    size_t group = groups.size();
    if (node.op != nullptr && node.op->waiting_threads() != nullptr) {
      size_t& open = open_group_by_depth.try_emplace(++depth, group).first->second;
      if (open < groups.size() && groups[open].size() == width) open = group;
      group = open;
    }
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(i);
    for (const ValueId output : node.outputs) depth_of_value[output] = depth;
  }
  return groups;
}

}  // namespace

void GatherIsolatedNodes(Graph& graph, int width) {
  const std::vector<std::vector<size_t>> groups = GroupNodes(graph, width);
  if (groups.size() == graph.nodes.size()) return;
  std::vector<size_t> group_of_value(graph.values.size(), kNoGroup);
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const size_t node : groups[group]) {
      for (const ValueId output : graph.nodes[node].outputs) group_of_value[output] = group;
    }
  }

  std::vector<Node> ordered;
  std::vector<bool> is_placed(groups.size());
  const auto awaits = [&](size_t group, std::vector<size_t>& pending) {
    const size_t before = pending.size();
    for (const size_t node : groups[group]) {
      for (const ValueId input : graph.nodes[node].inputs) {
        const size_t feeder = group_of_value[input];
        if (feeder != kNoGroup && !is_placed[feeder]) pending.push_back(feeder);
      }
    }
    return pending.size() > before;
  };
  for (size_t next = 0; next < groups.size(); ++next) {
    for (std::vector<size_t> pending = {next}; !pending.empty();) {
      const size_t group = pending.back();
      if (!is_placed[group] && awaits(group, pending)) continue;
      pending.pop_back();
      if (is_placed[group]) continue;
      is_placed[group] = true;
      for (const size_t node : groups[group]) ordered.push_back(std::move(graph.nodes[node]));
    }
  }
  graph.nodes = std::move(ordered);
}

}  // namespace opserve::ir
