#include "server/model/passes/passes.h"

namespace opserve::ir {
namespace {

// What a body takes from outside may have been folded since.
void ShowConstants(const Graph& outer, const Node& node, Body& body) {
  const std::span captured = std::span(body.graph.inputs).last(body.captures.size());
  for (size_t i = 0; i < captured.size(); ++i) {
    const Value& value = outer.values[node.inputs[body.captures[i]]];
    if (value.is_constant()) body.graph.values[captured[i]].tensor = value.tensor;
  }
}

void OptimizeWithin(size_t& room, Graph& graph, const Engine& engine,
                    const Cancellation& cancellation, Passes passes) {
  MarkChecks(graph);
  DropUnused(graph);
  // Before folding, so that weights which are used twice stay shared.
  if (passes.merges_duplicates) MergeDuplicates(graph);
  if (passes.packs_weights) {
    AbsorbTransposedWeights(graph);
    PackQuantizedWeights(graph, engine, cancellation);
  }
  if (passes.folds_constants) FoldConstants(graph, Inference(engine, cancellation), room);
  DropUnused(graph);
  if (passes.fuses_norms) RecognizeLayerNorms(graph);
  if (passes.skips_rows) SkipUnneededRows(graph);
  if (passes.packs_weights) PackWeights(graph, engine, cancellation, passes.precision);
  ShareConstantsWithPlugins(graph, engine.allocator());
  GatherIsolatedNodes(graph, engine.pool().threads());

  FitElementwiseToLayouts(graph);
  if (passes.fuses_attention) FuseAttention(graph);
  if (passes.fuses_norms) FuseRmsNorms(graph);
  if (passes.fuses_chains) FuseChains(graph);
  for (Node& node : graph.nodes) {
    for (Body& body : node.bodies) {
      ShowConstants(graph, node, body);
      OptimizeWithin(room, body.graph, engine, cancellation, passes);
    }
  }
}

}  // namespace

void Optimize(Graph& graph, const Engine& engine, const Cancellation& cancellation, Passes passes) {
  size_t room = RoomForFolding(graph);
  OptimizeWithin(room, graph, engine, cancellation, passes);
}

}  // namespace opserve::ir
