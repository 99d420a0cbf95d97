// From opserve's own graphs to the executor's. A node whose type is no operator may be one of
// `models`. A failure names the node.
#pragma once

#include <span>

#include "server/model/ir/builder.h"
#include "server/model/named_models.h"

namespace opserve {

// For a graph file: every node is inferred on the declared inputs, and its constants are constant.
absl::StatusOr<ImportedGraph> ImportGraph(const Graph& graph, const NamedModels& models,
                                          const Engine& engine, const Cancellation& cancellation);

// For a request's graph: it rests on nothing but the names of `sources`, which are the inputs and
// then the constants. Each call's shapes are checked when it is planned.
absl::StatusOr<ImportedGraph> ImportInlineGraph(const Graph& graph, std::span<const Tensor> sources,
                                                const NamedModels& models, const Engine& engine,
                                                const Cancellation& cancellation);

// Adds a graph of operators to one that is being built, and gives its outputs. It throws as the
// builder does.
ir::Vals AddInline(const Graph& graph, const ir::Vals& inputs, ir::Builder& builder);

}  // namespace opserve
