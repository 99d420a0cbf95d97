// Graphs as text for Mermaid or Graphviz, with each tensor's dtype and shape on its arrows.
#pragma once

#include <span>
#include <string>

#include "core/graph.h"

namespace opserve::cli {

enum class DrawingSyntax { kMermaid, kDot };

// REQUIRES: inference on `inputs` gave `shapes`.
std::string DrawGraph(const Graph& graph, std::span<const Tensor> inputs, const GraphShapes& shapes,
                      DrawingSyntax syntax);

}  // namespace opserve::cli
