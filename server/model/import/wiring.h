// What a graph's names alone tell: who feeds whom, and in which order nodes can run.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/graph.h"

namespace opserve {

// Where a reference leads. It points into the graph.
struct Link {
  enum class Kind { kSkipped, kSource, kNode };

  Kind kind = Kind::kSkipped;
  size_t index = 0;
  std::string_view output_name = {};  // Empty for a node's first output.
};

struct Wiring {
  std::vector<std::vector<Link>> inputs;  // By node.
  std::vector<Link> outputs;
  // All nodes, each after those that feed it and, so that few tensors live at once, soon after.
  std::vector<size_t> order;
};

// How messages name a node: by its origin and its name.
std::string CiteNode(const GraphNode& node);

// Takes linear time. A repeated or dangling name, or a cycle, is InvalidArgument.
absl::StatusOr<Wiring> Wire(const Graph& graph, std::span<const Tensor> sources);

}  // namespace opserve
