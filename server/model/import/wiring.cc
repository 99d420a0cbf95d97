#include "server/model/import/wiring.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/limits.h"

namespace opserve {
namespace {

class Names {
 public:
  absl::Status Add(const std::string& name, Link link) {
    if (name.empty() || name.size() > limits::kMaxNameBytes) {
      return InvalidArgument("a name must have 1 to ", limits::kMaxNameBytes, " bytes, not ",
                             name.size());
    }
    if (link.kind == Link::Kind::kNode && name.find(':') != std::string::npos) {
      return InvalidArgument("a node's name cannot have a colon");
    }
    if (links_.try_emplace(name, link).second) return absl::OkStatus();
    return InvalidArgument("the name is already that of an input, a constant or a node");
  }

  absl::StatusOr<Link> Follow(const std::string& reference) const {
    if (const auto found = links_.find(reference); found != links_.end()) return found->second;
    const std::string_view name = std::string_view(reference).substr(0, reference.find(':'));
    if (const auto found = links_.find(AbslView(name)); found != links_.end() &&
                                                        found->second.kind == Link::Kind::kNode &&
                                                        !reference.ends_with(':')) {
      return Link{Link::Kind::kNode, found->second.index,
                  std::string_view(reference).substr(name.size() + 1)};
    }
    return InvalidArgument(Quote(reference), " is no input, constant or node");
  }

 private:
  absl::flat_hash_map<absl::string_view, Link> links_;
};

// A depth-first walk, on a stack of its own.
class Walk {
 public:
  Walk(const Graph& graph, Wiring& wiring)
      : graph_(graph), wiring_(wiring), states_(graph.nodes.size(), State::kUnseen) {}

  absl::Status OrderUpTo(size_t last) {
    if (states_[last] == State::kUnseen) Enter(last);
    while (!path_.empty()) {
      auto& [node, next_input] = path_.back();
      if (next_input == wiring_.inputs[node].size()) {
        states_[node] = State::kOrdered;
        wiring_.order.push_back(node);
        path_.pop_back();
      } else if (const Link link = wiring_.inputs[node][next_input++];
                 link.kind == Link::Kind::kNode) {
        if (states_[link.index] == State::kOnPath) return CycleThrough(link.index);
        if (states_[link.index] == State::kUnseen) Enter(link.index);
      }
    }
    return absl::OkStatus();
  }

 private:
  enum class State { kUnseen, kOnPath, kOrdered };

  void Enter(size_t node) {
    states_[node] = State::kOnPath;
    path_.emplace_back(node, 0);
  }

  absl::Status CycleThrough(size_t node) const {
    constexpr int kMostShown = 8;
    const std::string name = Printable(graph_.nodes[node].name);
    std::string cycle = name;
    int shown = 0;
    for (auto step = path_.rbegin(); step->first != node && shown <= kMostShown; ++step, ++shown) {
      cycle += " -> " + (shown < kMostShown ? Printable(graph_.nodes[step->first].name) : "...");
    }
    return AtNode(graph_.nodes[node], InvalidArgument("is in a cycle: ", cycle, " -> ", name));
  }

  const Graph& graph_;
  Wiring& wiring_;
  std::vector<State> states_;
  std::vector<std::pair<size_t, size_t>> path_;  // Each node, and the next of its inputs to follow.
};

absl::Status LinkInputs(const GraphNode& node, const Names& names, std::vector<Link>& links) {
  for (const std::string& reference : node.inputs) {
    const absl::StatusOr<Link> link = reference.empty() ? Link() : names.Follow(reference);
    if (!link.ok()) return AtNode(node, WithContext(Cat("input ", links.size()), link.status()));
    links.push_back(*link);
  }
  return absl::OkStatus();
}

absl::Status LinkOutputs(const Graph& graph, const Names& names, std::vector<Link>& links) {
  if (graph.outputs.empty() || graph.outputs.size() > limits::kMaxOutputs) {
    return InvalidArgument("the graph has ", graph.outputs.size(), " outputs; name 1 to ",
                           limits::kMaxOutputs);
  }
  absl::flat_hash_set<absl::string_view> seen;
  for (const std::string& reference : graph.outputs) {
    if (!seen.insert(reference).second) {
      return InvalidArgument("the graph's output ", Quote(reference), " is repeated");
    }
    const absl::StatusOr<Link> link = names.Follow(reference);
    if (!link.ok()) return WithContext("the graph's outputs", link.status());
    links.push_back(*link);
  }
  return absl::OkStatus();
}

}  // namespace

std::string CiteNode(const GraphNode& node) {
  const absl::Status cited = AtNode(node, absl::UnknownError(""));
  return std::string(absl::StripSuffix(cited.message(), ": "));
}

absl::StatusOr<Wiring> Wire(const Graph& graph, std::span<const Tensor> sources) {
  const std::vector<GraphNode>& nodes = graph.nodes;
  if (nodes.size() > limits::kMaxNodes) {
    return InvalidArgument(nodes.size(), " nodes are above the limit of ", limits::kMaxNodes);
  }
  Names names;
  for (size_t i = 0; i < sources.size(); ++i) {
    const absl::Status status = names.Add(sources[i].name, {Link::Kind::kSource, i});
    if (!status.ok()) return WithContext(Cat("tensor ", Quote(sources[i].name)), status);
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    OPSERVE_RETURN_IF_ERROR(AtNode(nodes[i], names.Add(nodes[i].name, {Link::Kind::kNode, i})));
  }
  Wiring wiring;
  for (const GraphNode& node : nodes) {
    OPSERVE_RETURN_IF_ERROR(LinkInputs(node, names, wiring.inputs.emplace_back()));
  }
  OPSERVE_RETURN_IF_ERROR(LinkOutputs(graph, names, wiring.outputs));

  Walk walk(graph, wiring);
  for (const Link& output : wiring.outputs) {
    if (output.kind == Link::Kind::kNode) OPSERVE_RETURN_IF_ERROR(walk.OrderUpTo(output.index));
  }
  for (size_t i = 0; i < nodes.size(); ++i) OPSERVE_RETURN_IF_ERROR(walk.OrderUpTo(i));
  return wiring;
}

}  // namespace opserve
