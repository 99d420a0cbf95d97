// A graph's sources are the tensors that no node makes: a call's inputs, then the constants.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "core/graph.h"
#include "proto_registry/binding.h"

namespace opserve {

// Checks the inputs against the graph's declarations. Where values are optional, a declaration
// stands in for a missing input. Fails with InvalidArgument.
absl::StatusOr<std::vector<Tensor>> BindSources(const Graph& graph, std::vector<Tensor> inputs,
                                                InputValues values);

}  // namespace opserve
