#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "server/model/key_writer.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {

void MergeDuplicates(Graph& graph) {
  std::vector<ValueId> first_equal(graph.values.size());
  std::iota(first_equal.begin(), first_equal.end(), 0);

  absl::flat_hash_map<std::string, ValueId> constants;
  for (ValueId& id : first_equal) {
    const Tensor& tensor = graph.values[id].tensor;
    if (!tensor.data || tensor.data.size() > kSmallValueBytes) continue;
    KeyWriter key;
    key.AddDescription(tensor);
    key.Add(tensor.data);
    id = constants.try_emplace(std::move(key).Finish(), id).first->second;
  }

  absl::flat_hash_map<std::string, const Node*> nodes;
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) input = first_equal[input];
    if (!node.IsPure() || !node.declared_outputs.empty()) continue;
    KeyWriter key;
    key.Add(node.op->prototype().op_type);
    key.Add(node.inputs);
    key.Add(node.ports);
    key.Add(node.attrs);
    const Node& first = *nodes.try_emplace(std::move(key).Finish(), &node).first->second;
    for (size_t i = 0; i < node.outputs.size(); ++i)
      first_equal[node.outputs[i]] = first.outputs[i];
  }
  for (ValueId& output : graph.outputs) output = first_equal[output];
  DropUnused(graph);
}

}  // namespace opserve::ir
