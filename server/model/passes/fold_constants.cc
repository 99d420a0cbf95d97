#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

// Enough for bytes to become floats.
constexpr size_t kMostGrowth = 4;
// What folding may add beyond that, for one node and for a whole graph.
constexpr size_t kFreeBytesOfNode = size_t{1} << 20;
constexpr size_t kFreeBytesOfGraph = size_t{16} << 20;

// Huge if a shape is not known.
size_t BytesOf(const Graph& graph, const std::vector<ValueId>& values) {
  constexpr size_t kHuge = size_t{1} << 48;
  size_t bytes = 0;
  for (const ValueId value : values) {
    const Tensor& tensor = graph.values[value].tensor;
    bytes += std::min(ByteSize(tensor.dtype, tensor.shape).value_or(kHuge), kHuge);
  }
  return bytes;
}

// Subgraphs share the weights of outer ones.
size_t UnseenConstantBytes(const Graph& graph, absl::flat_hash_set<const std::byte*>& seen) {
  size_t bytes = 0;
  for (const Value& value : graph.values) {
    if (seen.insert(value.tensor.data.data()).second) bytes += value.tensor.data.size();
  }
  for (const Node& node : graph.nodes) {
    for (const Body& body : node.bodies) bytes += UnseenConstantBytes(body.graph, seen);
  }
  return bytes;
}

}  // namespace

size_t RoomForFolding(const Graph& graph) {
  absl::flat_hash_set<const std::byte*> seen;
  return (kMostGrowth - 1) * UnseenConstantBytes(graph, seen) + kFreeBytesOfGraph;
}

void FoldConstants(Graph& graph, const Inference& inference, size_t& room) {
  std::vector<int> uses = CountUses(graph);
  const auto goes_with_its_last_user = [&](ValueId input) {
    return uses[input] == 1 && !graph.values[input].tensor.data.IsShared();
  };
  const auto is_constant = [&](ValueId input) { return graph.values[input].is_constant(); };
  for (const Node& node : graph.nodes) {
    if (!node.IsPure() || !std::ranges::all_of(node.inputs, is_constant)) continue;
    const size_t bytes = BytesOf(graph, node.outputs);
    size_t freed = 0;
    for (const ValueId input : node.inputs) {
      if (goes_with_its_last_user(input)) freed += BytesOf(graph, {input});
    }
    if (bytes > kMostGrowth * BytesOf(graph, node.inputs) + kFreeBytesOfNode ||
        bytes > room + freed) {
      continue;
    }

    std::vector<Tensor> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) inputs.push_back(graph.values[input].tensor);
    std::optional<std::vector<Tensor>> outputs = inference.Evaluate(node, std::move(inputs));
    if (!outputs) continue;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      graph.values[node.outputs[i]].tensor = std::move((*outputs)[i]);
    }
    room = room + freed - bytes;
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0) graph.values[input].tensor.data = {};
    }
  }
}

}  // namespace opserve::ir
