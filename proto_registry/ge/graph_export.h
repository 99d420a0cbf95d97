// From ge::Graph to opserve's own graphs and their files.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/graph.h"
#include "graph/graph.h"

namespace ge {

// An input that was not described has no dtype. Fails with InvalidArgument, naming the operator.
absl::StatusOr<opserve::Graph> Export(const Graph& graph);

absl::Status WriteGraphFile(const opserve::Graph& graph, const std::string& path);

}  // namespace ge
