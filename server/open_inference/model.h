// Operators and named graphs, seen as the Open Inference Protocol's models.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "inference/open_inference.pb.h"
#include "server/service/call_statistics.h"
#include "server/service/service.h"

namespace opserve::open_inference {

// Has either an operator or a graph.
struct Model {
  std::string name;
  std::shared_ptr<const Op> op;
  std::shared_ptr<const opserve::Model> graph;
  int64_t version = 0;                  // As it was asked for: 0 for the newest.
  std::vector<int64_t> versions = {1};  // All that are served.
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

inference::ModelMetadataResponse MetadataOf(const Model& model,
                                            const inference::ModelConfig& config);

// For the version that was asked for, or else for each.
void AddStatistics(const Model& model, const CallStatistics& statistics,
                   inference::ModelStatisticsResponse& response);

}  // namespace opserve::open_inference
