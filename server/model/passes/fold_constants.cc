#include <algorithm>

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

}  // namespace

void FoldConstants(Graph& graph, const Inference& inference) {
  size_t held = 0;
  for (const Value& value : graph.values) held += value.tensor.data.size();
  const size_t most_held = kMostGrowth * held + kFreeBytesOfGraph;

  std::vector<int> uses = CountUses(graph);
  const auto is_constant = [&](ValueId input) { return graph.values[input].is_constant(); };
  for (const Node& node : graph.nodes) {
    if (!node.IsPure() || !std::ranges::all_of(node.inputs, is_constant)) continue;
    const size_t bytes = BytesOf(graph, node.outputs);
    size_t freed = 0;
    for (const ValueId input : node.inputs) freed += uses[input] == 1 ? BytesOf(graph, {input}) : 0;
    if (bytes > kMostGrowth * BytesOf(graph, node.inputs) + kFreeBytesOfNode ||
        held + bytes > most_held + freed) {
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
    held += bytes;
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0) held -= std::exchange(graph.values[input].tensor.data, {}).size();
    }
  }
}

}  // namespace opserve::ir
