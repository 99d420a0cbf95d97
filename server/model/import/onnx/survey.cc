#include "server/model/import/onnx/survey.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/plugin_nodes.h"
#include "server/model/limits.h"

namespace opserve::onnx {
namespace {

class Surveyor {
 public:
  Surveyor(const ModelDef& model, const OpRegistry& registry)
      : model_(model), registry_(registry) {}

  absl::StatusOr<bool> Run() && {
    OPSERVE_RETURN_IF_ERROR(Visit(model_.graph, model_.opsets, 0));
    if (unsupported_.empty()) return is_adapted_;
    constexpr size_t kLongestList = 1500;
    const auto describe = [](std::string* out, const auto& entry) {
      const auto& [count, first] = entry.second;
      *out += Cat(entry.first, " (", count, count == 1 ? " node, " : " nodes, the first ",
                  Quote(first), ")");
    };
    return InvalidArgument(
        unsupported_.size(), unsupported_.size() == 1 ? " operator is" : " operators are",
        " not supported: ", Printable(absl::StrJoin(unsupported_, ", ", describe), kLongestList),
        absl::StrJoin(advice_, ""));
  }

 private:
  // A function is visited for each call, which the limit on nodes keeps short.
  absl::Status Visit(const GraphDef& graph, const Opsets& opsets, int depth) {
    if (depth > limits::kMaxModelNesting) {
      return InvalidArgument("its subgraphs and functions nest deeper than the limit of ",
                             limits::kMaxModelNesting, ", or a function calls itself");
    }
    for (const NodeDef& node : graph.nodes) {
      if (++node_count_ > limits::kMaxModelNodes) {
        return InvalidArgument("with its functions inlined, it has more than the limit of ",
                               limits::kMaxModelNodes, " nodes");
      }
      if (const FunctionDef* const function = model_.FunctionFor(node)) {
        OPSERVE_RETURN_IF_ERROR(Visit(function->body, function->opsets, depth + 1));
      } else if (AdapterFor(node, opsets, registry_) != nullptr) {
        is_adapted_ = true;
      } else if (node.domain.empty()) {
        OPSERVE_RETURN_IF_ERROR(CheckStandard(node, opsets));
      } else if (PluginFor(node, registry_) == nullptr) {
        if (!node.domain.starts_with("ai.onnx")) {
          advice_.insert(". A plugin can supply those of other domains: see `opserve new`");
        }
        Note(Cat(node.domain, ".", node.op_type), node, opsets);
      }
      for (const auto& [name, inner] : node.graphs) {
        OPSERVE_RETURN_IF_ERROR(Visit(*inner, opsets, depth + 1));
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckStandard(const NodeDef& node, const Opsets& opsets) {
    const auto imported = opsets.find("");
    if (imported == opsets.end())
      return InvalidArgument("it imports no opset of the standard domain");
    const int64_t opset = imported->second;
    const auto lowering = AllLowerings().find(node.op_type);
    const bool is_known = lowering != AllLowerings().end();
    const int64_t since = is_known ? lowering->second.since : kOldestOpset;
    if (opset > kNewestOpset || opset < std::min(since, kOldestOpset)) {
      return InvalidArgument("its opset is ", opset, "; use one from ", kOldestOpset, " to ",
                             kNewestOpset, ", as onnx.version_converter can make it");
    }
    if (!is_known && !IsControlFlow(node)) Note(node.op_type, node, opsets);
    if (opset < since) Note(Cat(node.op_type, " before opset ", since), node, opsets);
    return absl::OkStatus();
  }

  void Note(const std::string& op_type, const NodeDef& node, const Opsets& opsets) {
    for (const auto& [origin, adapter] : registry_.adapters()) {
      if (!origin.ends_with("::" + node.op_type)) continue;
      advice_.insert(Cat(". An adapter lists ", Quote(origin), ", but the model has ",
                         Quote(OriginOf(node, opsets))));
      break;
    }
    if (node.domain.starts_with("com.microsoft")) {
      advice_.insert(
          ". ONNX Runtime's tools write com.microsoft nodes: try the file from before them");
    } else if (node.domain.empty() && node.op_type.find("Sequence") != std::string::npos) {
      advice_.insert(". PyTorch's default exporter (dynamo=True) often needs no sequences");
    }
    ++unsupported_.try_emplace(op_type, 0, NameOf(node)).first->second.first;
  }

  const ModelDef& model_;
  const OpRegistry& registry_;
  size_t node_count_ = 0;
  bool is_adapted_ = false;
  std::map<std::string, std::pair<size_t, std::string>> unsupported_;  // How many, and the first.
  std::set<std::string> advice_;
};

// Adds the names that a node takes from its graph or an outer one, its subgraphs' too.
void AddNamesUsed(const NodeDef& node, std::vector<absl::string_view>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const auto& [attribute, graph] : node.graphs) {
    absl::flat_hash_set<absl::string_view> own;
    std::vector<absl::string_view> used;
    for (const ValueDef& input : graph->inputs) own.insert(input.description.name);
    for (const Tensor& initializer : graph->initializers) own.insert(initializer.name);
    for (const ValueDef& output : graph->outputs) used.emplace_back(output.description.name);
    for (const NodeDef& inner : graph->nodes) {
      own.insert(inner.outputs.begin(), inner.outputs.end());
      AddNamesUsed(inner, used);
    }
    std::ranges::copy_if(used, std::back_inserter(names),
                         [&](absl::string_view name) { return !own.contains(name); });
  }
}

}  // namespace

bool IsControlFlow(const NodeDef& node) {
  return node.domain.empty() &&
         (node.op_type == "If" || node.op_type == "Loop" || node.op_type == "Scan");
}

std::vector<OpSummary> SupportedOperators() {
  std::map<std::string_view, Lowering> all = AllLowerings();
  all["If"].since = all["Loop"].since = kOldestOpset;
  all["Scan"] = {.op_type = "Scan", .since = 8, .lower = nullptr, .limits = "sequence_lens"};
  std::vector<OpSummary> summaries;
  summaries.reserve(all.size());
  for (const auto& [name, lowering] : all) {
    summaries.push_back(
        {std::string(name), Cat("From opset ", std::max(lowering.since, kOldestOpset), ".",
                                lowering.limits.empty() ? "" : " Refused: ", lowering.limits)});
  }
  return summaries;
}

absl::StatusOr<bool> Survey(const ModelDef& model, const OpRegistry& registry) {
  return Surveyor(model, registry).Run();
}

std::string NameOf(const NodeDef& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

absl::StatusOr<std::vector<size_t>> OrderOfNodes(const GraphDef& graph) {
  absl::flat_hash_map<absl::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& output : graph.nodes[i].outputs) {
      if (output.empty() || producers.emplace(output, i).second) continue;
      return InvalidArgument("two nodes give the value ", Quote(output));
    }
  }

  enum class State { kUnseen, kOnPath, kOrdered };
  std::vector<State> states(graph.nodes.size(), State::kUnseen);
  std::vector<size_t> order;
  std::vector<std::pair<size_t, std::vector<absl::string_view>>> path;  // With the names left.
  const auto enter = [&](size_t node) {
    states[node] = State::kOnPath;
    AddNamesUsed(graph.nodes[node],
                 path.emplace_back(node, std::vector<absl::string_view>()).second);
  };
  for (size_t next = 0; next < graph.nodes.size(); ++next) {
    if (states[next] == State::kUnseen) enter(next);
    while (!path.empty()) {
      auto& [node, names] = path.back();
      if (names.empty()) {
        states[node] = State::kOrdered;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(names.back());
      names.pop_back();
      if (producer == producers.end() || states[producer->second] == State::kOrdered) continue;
      if (states[producer->second] == State::kOnPath) {
        return InvalidArgument("node ", Quote(NameOf(graph.nodes[node])),
                               " is in a cycle, through the value ",
                               Quote(StdView(producer->first)));
      }
      enter(producer->second);
    }
  }
  return order;
}

}  // namespace opserve::onnx
