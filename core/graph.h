#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/op_call.h"

namespace opserve {

// A reference to a tensor is the name of an input or a constant, "node" for a node's first output,
// or "node:output_name".
struct GraphNode {
  std::string name;
  std::string op_type;
  std::vector<std::string> inputs = {};  // References, in port order; "" skips an optional input.
  AttrMap attrs = {};
  std::vector<Tensor> outputs = {};  // As in OpCall.
  std::string origin = {};           // Such as "file:line", for messages.
};

// Names the node, and its origin, in a failure.
absl::Status AtNode(const GraphNode& node, const absl::Status& status);

// Operators joined by their tensors.
struct Graph {
  std::string description = {};
  std::vector<Tensor> inputs = {};  // Descriptions. Without any, a call names its inputs freely.
  std::vector<Tensor> constants = {};
  std::vector<GraphNode> nodes = {};      // In any order.
  std::vector<std::string> outputs = {};  // References.

  // The description's first line.
  std::string Summary() const { return description.substr(0, description.find('\n')); }
};

struct GraphCall {
  std::shared_ptr<const Graph> graph = nullptr;  // Null for the server's graph of that name.
  std::string graph_name = {};
  std::vector<Tensor> inputs = {};  // All named, or all unnamed and in the declared order.
  bool time_nodes = false;
  int64_t graph_version = 0;  // 0 for the newest.
};

struct NodeTime {
  std::string name;
  int64_t start_ns = 0;  // From the start of the graph.
  int64_t compute_ns = 0;
};

// Outputs are named by their references.
struct GraphResult : OpResult {
  std::vector<NodeTime> node_times = {};  // If asked for, in the order in which the nodes ended.
};

// Descriptions, without data.
struct GraphShapes {
  std::vector<Tensor> outputs;
  std::vector<Tensor> node_outputs;  // Of all nodes, named "node:output_name".
};

}  // namespace opserve
