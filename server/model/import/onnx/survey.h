#pragma once

#include <span>

#include "core/summaries.h"
#include "server/engine/op_registry.h"
#include "server/model/import/onnx/definitions.h"

namespace opserve::onnx {

// The operators that hold subgraphs, which the importer itself lowers.
bool IsControlFlow(const NodeDef& node);

// By name. A summary gives the opsets, and what is refused.
std::vector<OpSummary> SupportedOperators();

// Looks through a whole model before anything is built, and says whether an adapter has a part in
// it. Fails with InvalidArgument, naming all its operators that are not supported, or if it passes
// a limit once its functions are inlined.
absl::StatusOr<bool> Survey(const ModelDef& model, const OpRegistry& registry);

// The nodes' places, each after those that feed it or its subgraphs, and else in the file's order.
// Fails with InvalidArgument for a cycle, or a name that two nodes give.
absl::StatusOr<std::vector<size_t>> OrderOfNodes(const GraphDef& graph);

// A node's own name, or else its first output's.
std::string NameOf(const NodeDef& node);

}  // namespace opserve::onnx
