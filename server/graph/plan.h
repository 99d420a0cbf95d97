// All that can be settled about a graph before any kernel runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/graph.h"
#include "server/engine/engine.h"

namespace opserve {

// Tensors are numbered: first the sources, then the steps' outputs.
struct Step {
  size_t node = 0;
  std::shared_ptr<const Op> op;
  std::vector<size_t> inputs;
  std::vector<std::string> input_names;  // The operator's.
  size_t first_output = 0;
  size_t output_count = 0;
  // Without data. Nothing if inference has to be done again, on the inputs as they turn out.
  std::optional<BoundCall> inferred;
  int64_t cost = 0;
  size_t awaited = 0;             // Its inputs that other steps make.
  std::vector<size_t> followers;  // A step for each use of one of its outputs.
};

// It holds no tensor's data, and serves every call whose sources look the same.
struct Plan {
  std::vector<Step> steps;  // For the nodes that lead to an output, in an order that works.
  std::vector<Tensor> tensors;
  std::vector<size_t> use_counts;  // By tensor: as an input of a step or an output of the graph.
  std::vector<size_t> outputs;
  std::vector<size_t> sources_read;  // Those whose values, not only shapes, the plan rests on.
  int64_t cost = 0;
};

// Validates and infers every node, needed or not. A failure names the node.
absl::StatusOr<Plan> MakePlan(const Engine& engine, const Graph& graph,
                              std::span<const Tensor> sources, const Cancellation& cancellation);

// The call that a step makes on these tensors, which it gives the operator's names.
OpCall CallOf(const GraphNode& node, const Step& step, std::vector<Tensor> inputs);

}  // namespace opserve
