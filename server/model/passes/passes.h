// Rewrites of a graph. Each does one graph, and leaves its subgraphs to Optimize.
#pragma once

#include <vector>

#include "server/model/ir/inference.h"
#include "server/model/precision.h"

namespace opserve::ir {

// Those that only save time, so that tests can leave each out.
struct Passes {
  bool folds_constants = true;
  bool merges_duplicates = true;
  bool skips_rows = true;
  bool packs_weights = true;
  bool fuses_norms = true;
  bool fuses_attention = true;
  bool fuses_chains = true;
  Precision precision = Precision::kFloat32;
};

void Optimize(Graph& graph, const Engine& engine, const Cancellation& cancellation, Passes passes);

// For each value, the inputs and outputs that refer to it.
std::vector<int> CountUses(const Graph& graph);

// Drops the nodes that lead to no output or check, or only through constants, and the data of
// constants that nothing uses.
void DropUnused(Graph& graph);

// Makes checks of the nodes that DropUnused would drop because their shapes seem known.
void MarkChecks(Graph& graph);

// The memory that folding may add to a graph and its subgraphs together.
size_t RoomForFolding(const Graph& graph);

// Runs the nodes whose inputs are all constant, as far as `room` lasts.
void FoldConstants(Graph& graph, const Inference& inference, size_t& room);

// Keeps one of several equal nodes, and of several equal small constants.
void MergeDuplicates(Graph& graph);

// Replaces a spelled-out LayerNorm by the operator.
void RecognizeLayerNorms(Graph& graph);

// Moves the choice of one row before the products whose other rows nothing needs.
void SkipUnneededRows(Graph& graph);

// Lets products read weights transposed, so that folding makes no copy of them.
void AbsorbTransposedWeights(Graph& graph);

// As PackWeights, for products of bytes that are widened and less their zero points, as quantized
// ones are lowered. It comes before folding, which would widen the weights.
void PackQuantizedWeights(Graph& graph, const Engine& engine, const Cancellation& cancellation);

// Gives products, convolutions and pools the fusions that compute them alone.
void PackWeights(Graph& graph, const Engine& engine, const Cancellation& cancellation,
                 Precision precision);

// Moves the large constants of plugins' nodes to memory that a call can map instead of copying.
void ShareConstantsWithPlugins(Graph& graph, Allocator& budget);

// Puts up to `width` independent nodes that run in other processes next to one another.
void GatherIsolatedNodes(Graph& graph, int width);

// The rest give nodes fusions, and come after all that adds or moves nodes.

// Lets elementwise nodes work on tensors whose channels come last.
void FitElementwiseToLayouts(Graph& graph);
void FuseAttention(Graph& graph);
void FuseRmsNorms(Graph& graph);
void FuseChains(Graph& graph);

}  // namespace opserve::ir
