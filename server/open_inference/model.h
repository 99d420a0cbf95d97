// Operators and named graphs, seen as the Open Inference Protocol's models.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inference/open_inference.pb.h"
#include "server/service/service.h"

namespace opserve::open_inference {

inline constexpr char kModelVersion[] = "1";

// Has either an operator or a graph.
struct Model {
  std::string name;
  std::shared_ptr<const Op> op;
  std::shared_ptr<const Graph> graph;
};

// A graph hides an operator of its name. Fails with NotFound, naming the nearest models.
absl::StatusOr<Model> FindModel(const Snapshot& served, const std::string& name,
                                const std::string& version);

// Sorted.
std::vector<std::string> ModelNames(const Snapshot& served);

// The protocol cannot leave a dtype or a rank open. This gives a typical dtype and one free dim.
void DescribeModel(const Service& service, const Model& model, const Cancellation& cancellation,
                   Done<inference::ModelConfig> done);

inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& config);

}  // namespace opserve::open_inference
