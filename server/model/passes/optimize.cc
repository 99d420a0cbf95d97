#include "server/model/passes/passes.h"

namespace opserve::ir {

void Optimize(Graph& graph, const Engine& engine, const Cancellation& cancellation, Passes passes) {
  DropUnused(graph);
  // Before folding, so that weights which are used twice stay shared.
  if (passes.merges_duplicates) MergeDuplicates(graph);
  if (passes.folds_constants) FoldConstants(graph, Inference(engine, cancellation));
  DropUnused(graph);
  GatherIsolatedNodes(graph, engine.pool().threads());
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) Optimize(body.graph, engine, cancellation, passes);
  }
}

}  // namespace opserve::ir
