// A classifier reads one token's row of its last layer. The choice moves up past all nodes that
// work row by row, so that they compute no others.
#include <map>

#include "server/model/ir/formulas.h"
#include "server/model/passes/graph_index.h"
#include "server/model/passes/mat_mul_node.h"
#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

// The places of the inputs from whose rows each row of the output follows; nothing if the node is
// not so. `axis` counts from the end, and is not the last.
std::optional<std::vector<size_t>> InputsWithRows(const Graph& graph, const Node& node,
                                                  int64_t axis) {
  const auto dim_of = [&](ValueId id) -> std::optional<Dim> {
    const Value& value = graph.values[id];
    if (!value.has_rank() || value.dims.size() != value.tensor.shape.size()) return std::nullopt;
    return std::ssize(value.dims) < -axis ? Dim(1) : value.dims.end()[axis];
  };
  const std::optional<Dim> rows = dim_of(node.outputs[0]);
  if (!rows || rows == Dim(1)) return std::nullopt;
  if (node.IsAmong({"Add", "Sub", "Mul", "RealDiv", "Erf", "Gelu", "Relu", "Sigmoid", "Tanh"})) {
    std::vector<size_t> places;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (dim_of(node.inputs[i]) == Dim(1)) continue;
      if (dim_of(node.inputs[i]) != rows) return std::nullopt;
      places.push_back(i);
    }
    return places;
  }
  const auto rank_of = [&](size_t input) {
    const Value& value = graph.values[node.inputs[input]];
    return value.has_rank() ? std::ssize(value.tensor.shape) : -1;
  };
  const auto is_last = [&](const char* attr) {
    const std::optional<int64_t> first = AttrOf<int64_t>(node, attr);
    return first == -1 || first == rank_of(0) - 1;
  };
  const std::optional<MatMulNode> product = MatMulNode::Of(node);
  const bool goes_by_rows = product ? !product->transposes_a && rank_of(1) == 2
                                    : node.IsBuiltIn("LayerNorm") && is_last("begin_norm_axis") &&
                                          is_last("begin_params_axis");
  if (!goes_by_rows || dim_of(node.inputs[0]) != rows) return std::nullopt;
  return std::vector<size_t>{0};
}

using RowInputs = std::map<size_t, std::vector<size_t>>;  // By position.

RowInputs FindNodesByRows(const GraphIndex& index, const Node& gather, int64_t axis) {
  RowInputs found = {{index.PositionOf(gather), {0}}};
  const auto is_read_by_rows = [&](ValueId value, size_t reader) {
    const std::vector<ValueId>& inputs = index.graph().nodes[reader].inputs;
    return std::ranges::count(inputs, value) ==
           std::ranges::count(found.at(reader), value, [&](size_t place) { return inputs[place]; });
  };
  GraphIndex::Nodes nodes = {index.PositionOf(gather)};
  GraphIndex::Nodes candidates;
  for (const Node* node = &gather;;) {
    for (const ValueId input : node->inputs) {
      if (const Node* const maker = index.MakerOf(input))
        candidates.insert(index.PositionOf(*maker));
    }
    for (node = nullptr; node == nullptr;) {
      if (candidates.empty()) return found;
      const size_t position = candidates.extract(std::prev(candidates.end())).value();
      const Node& candidate = index.graph().nodes[position];
      const auto may_narrow = [&](ValueId output) {
        return !index.IsMeasured(output) && index.StaysWithin(output, nodes) &&
               std::ranges::all_of(index.ReadersOf(output), [&](size_t reader) {
                 return output == candidate.outputs[0] && is_read_by_rows(output, reader);
               });
      };
      if (!index.IsFree(candidate) || !std::ranges::all_of(candidate.outputs, may_narrow)) continue;
      std::optional<std::vector<size_t>> places = InputsWithRows(index.graph(), candidate, axis);
      if (!places) continue;
      found.emplace(position, *std::move(places));
      nodes.insert(position);
      node = &candidate;
    }
  }
}

void Narrow(Value& value, int64_t axis) {
  value.tensor.data = {};
  value.tensor.ranges.clear();
  value.elements.clear();
  if (!value.has_rank()) return;
  value.tensor.shape.end()[axis] = 1;
  value.dims.end()[axis] = Dim(1);
}

// Returns whether it changed the graph.
bool MoveUp(const GraphIndex& index, Node& gather) {
  Graph& graph = index.graph();
  if (!gather.IsBuiltIn("GatherV2") || AttrOf<int64_t>(gather, "batch_dims") != 0) return false;
  const Dims& shape = index[gather.inputs[0]].shape;
  const auto rows = IntegersOf(index[gather.inputs[1]]);
  const auto axes = IntegersOf(index[gather.inputs[2]]);
  if (HasUnknownRank(shape) || !rows || rows->size() != 1 || !axes || axes->size() != 1)
    return false;
  const int64_t axis = axes->front() < 0 ? axes->front() : axes->front() - std::ssize(shape);
  if (axis >= -1) return false;
  const RowInputs found = FindNodesByRows(index, gather, axis);
  const auto multiplies = [&](const auto& each) { return MatMulNode::Of(graph.nodes[each.first]); };
  if (std::ranges::none_of(found, [&](const auto& each) { return multiplies(each).has_value(); })) {
    return false;
  }

  const ValueId row = AddValue(graph, Ints(*rows));
  const ValueId along = AddValue(graph, Int(axis));
  std::map<ValueId, ValueId> narrowed;
  std::multimap<size_t, Node> gathers;
  for (const auto& [position, places] : found) {
    Node& node = graph.nodes[position];
    for (const size_t place : places) {
      ValueId& input = node.inputs[place];
      if (!narrowed.contains(input)) {
        narrowed[input] = static_cast<ValueId>(graph.values.size());
        graph.values.push_back(graph.values[input]);
        Narrow(graph.values.back(), axis);
        gathers.emplace(position, BuiltInNode("GatherV2", {input, row, along}, {narrowed[input]},
                                              gather.source));
      }
      input = narrowed[input];
    }
    if (&node == &gather) continue;
    for (const ValueId output : node.outputs) Narrow(graph.values[narrowed[output] = output], axis);
  }
  Tensor first = Int(0);
  first.shape = index[gather.inputs[1]].shape;
  gather.inputs[1] = AddValue(graph, std::move(first));
  InsertNodes(graph, std::move(gathers));
  return true;
}

}  // namespace

void SkipUnneededRows(Graph& graph) {
  // Each needs a new index, and a model has few such heads.
  constexpr int kMostMoves = 8;
  for (int moves = 0; moves < kMostMoves; ++moves) {
    const GraphIndex index(graph);
    if (std::ranges::none_of(graph.nodes, [&](Node& node) { return MoveUp(index, node); })) return;
  }
}

}  // namespace opserve::ir
