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
  std::shared_ptr<const opserve::Model> graph;
};

// A graph hides an operator of its name. Fails with NotFound, naming the nearest models.
absl::StatusOr<Model> FindModel(const Snapshot& served, const std::string& name,
                                const std::string& version);

// Sorted.
std::vector<std::string> ModelNames(const Snapshot& served);

// The protocol cannot leave a dtype or a rank open. An operator's inputs get a typical dtype, its
// outputs the dtypes that it infers from those, and each one free dim.
void DescribeModel(const Service& service, const Model& model, const Cancellation& cancellation,
                   Done<inference::ModelConfig> done);

// Fails with InvalidArgument if no call of the model can have an output of this name.
absl::Status CheckOutputName(const Model& model, const std::string& name);

inference::ModelMetadataResponse MetadataOf(const inference::ModelConfig& config);

}  // namespace opserve::open_inference
