#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/op_call.h"
#include "core/prototype.h"
#include "core/text/address.h"
#include "opserve/client.h"
#include "server/model/import/model_files.h"
#include "server/model/run/step_time.h"

namespace opserve::cli {

struct BackendOptions {
  std::optional<std::chrono::milliseconds> timeout;  // For each request.
  bool local = false;

  // For a server.
  std::string address = kDefaultAddress;
  ClientOptions connection;

  // For the engine in this process.
  std::optional<int> threads;
  bool verbose = false;
  std::vector<std::string> plugins;
  bool isolate_plugins = true;
  std::optional<std::string> graph_folder;
  std::optional<ModelFile> model_file;  // Of a model or a graph.
  Precision precision = Precision::kFloat32;
};

// Where operators run. The methods are those of Client.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual absl::StatusOr<OpResult> Run(OpCall call, const Residency& residency) const = 0;
  virtual absl::StatusOr<std::vector<Tensor>> Infer(OpCall call) const = 0;
  virtual absl::StatusOr<std::vector<OpSummary>> ListOps() const = 0;
  virtual absl::StatusOr<Prototype> Describe(const std::string& op_type) const = 0;
  virtual absl::StatusOr<GraphResult> RunGraph(GraphCall call,
                                               const Residency& residency) const = 0;
  // Runs it, and gives its steps.
  virtual absl::StatusOr<std::vector<StepTime>> ProfileGraph(const GraphCall& /*call*/) const {
    return absl::UnimplementedError("only a graph that runs in this process can be profiled");
  }
  virtual absl::StatusOr<GraphShapes> InferGraph(GraphCall call) const = 0;
  virtual absl::StatusOr<std::vector<GraphSummary>> ListGraphs() const = 0;
  virtual absl::StatusOr<Graph> DescribeGraph(const std::string& name, int64_t version) const = 0;
  virtual absl::StatusOr<std::optional<ReloadOutcome>> LastReload() const { return std::nullopt; }
  virtual absl::StatusOr<Replica> Pin() const = 0;  // The same one each time.
  virtual absl::Status CheckHealth() const = 0;
};

absl::StatusOr<std::unique_ptr<Backend>> OpenLocalBackend(const BackendOptions& options);
absl::StatusOr<std::unique_ptr<Backend>> OpenRemoteBackend(const BackendOptions& options);

}  // namespace opserve::cli
