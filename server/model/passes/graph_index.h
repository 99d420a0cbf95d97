#pragma once

#include <set>
#include <vector>

#include "server/model/ir/graph.h"

namespace opserve::ir {

// Who makes and who uses each value, until the graph's nodes change. Nodes go by their positions.
class GraphIndex {
 public:
  using Nodes = std::set<size_t>;

  explicit GraphIndex(Graph& graph);

  Graph& graph() const { return graph_; }
  const Tensor& operator[](ValueId value) const { return graph_.values[value].tensor; }
  size_t PositionOf(const Node& node) const { return &node - graph_.nodes.data(); }

  // Null for an input or a constant.
  const Node* MakerOf(ValueId value) const;
  // The nodes that read its data, each once. Shape does not.
  const std::vector<size_t>& ReadersOf(ValueId value) const { return uses_[value].readers; }
  // Null unless exactly one node reads it, and it is no output.
  const Node* OnlyReaderOf(ValueId value) const;
  bool IsMeasured(ValueId value) const { return uses_[value].is_measured; }

  // Whether its data is needed by none but `nodes`.
  bool StaysWithin(ValueId value, const Nodes& nodes) const;
  // Whether that holds for all that they give, apart from `result`.
  bool AreEnclosed(const Nodes& nodes, ValueId result) const;

  // Whether a fusion may take it: a built-in that no other has, and no shape arithmetic.
  bool IsFree(const Node& node) const;
  // Does nothing unless they are enclosed, apart from the last one's first output.
  void Group(const Nodes& nodes, const std::shared_ptr<Fusion>& fusion) const;

 private:
  struct Uses {
    int64_t maker = -1;
    std::vector<size_t> readers;
    bool is_measured = false;
    bool is_output = false;
    bool follows_from_shapes = false;
  };

  Graph& graph_;
  std::vector<Uses> uses_;
};

// Adds a value with no node. Any dim that is not known has no name.
ValueId AddValue(Graph& graph, Tensor tensor);

// Puts each node before the one that is now at its position.
void InsertNodes(Graph& graph, std::multimap<size_t, Node> nodes);

}  // namespace opserve::ir
