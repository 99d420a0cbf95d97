// Operators and named graphs, seen as the Open Inference Protocol's models.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inference/open_inference.pb.h"
#include "server/graph/graph_engine.h"

namespace opserve::open_inference {

inline constexpr char kModelVersion[] = "1";

// Has exactly one of the two.
struct Model {
  std::shared_ptr<const Op> op;
  std::shared_ptr<const Graph> graph;
};

// A graph hides an operator of its name. Fails with NotFound, naming the nearest models.
absl::StatusOr<Model> FindModel(const OpRegistry& registry, const NamedGraphs& graphs,
                                const std::string& name, const std::string& version);

// Sorted.
std::vector<std::string> ModelNames(const OpRegistry& registry, const NamedGraphs& graphs);

// The protocol cannot leave a dtype or a rank open. These give a typical dtype and one free dim.
inference::ModelConfig ConfigOf(const Prototype& prototype);
inference::ModelConfig ConfigOf(const std::string& name, const Graph& graph,
                                const GraphShapes& shapes);

inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& config);

}  // namespace opserve::open_inference
