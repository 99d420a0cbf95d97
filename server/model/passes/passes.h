// Rewrites of a graph. Each does one graph, and leaves its subgraphs to Optimize.
#pragma once

#include <vector>

#include "server/model/ir/inference.h"

namespace opserve::ir {

// Those that only save time, so that tests can leave each out.
struct Passes {
  bool folds_constants = true;
  bool merges_duplicates = true;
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

// Puts up to `width` independent nodes that run in other processes next to one another.
void GatherIsolatedNodes(Graph& graph, int width);

}  // namespace opserve::ir
