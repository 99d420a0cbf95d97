#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

void OptimizeWithin(size_t& room, Graph& graph, const Engine& engine,
                    const Cancellation& cancellation, Passes passes) {
  MarkChecks(graph);
  DropUnused(graph);
  // Before folding, so that weights which are used twice stay shared.
  if (passes.merges_duplicates) MergeDuplicates(graph);
  if (passes.folds_constants) FoldConstants(graph, Inference(engine, cancellation), room);
  DropUnused(graph);
  GatherIsolatedNodes(graph, engine.pool().threads());
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) OptimizeWithin(room, body.graph, engine, cancellation, passes);
  }
}

}  // namespace

void Optimize(Graph& graph, const Engine& engine, const Cancellation& cancellation, Passes passes) {
  size_t room = RoomForFolding(graph);
  OptimizeWithin(room, graph, engine, cancellation, passes);
}

}  // namespace opserve::ir
