#include <utility>

#include "client/cli/backends/backend.h"
#include "client/cli/backends/local_setup.h"
#include "core/exec/buffer_pool.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "server/engine/engine.h"
#include "server/graph/graph_files.h"
#include "server/plugins/plugin_host.h"

namespace opserve::cli {
namespace {

class LocalBackend final : public Backend {
 public:
  explicit LocalBackend(const BackendOptions& options)
      : timeout_(options.timeout),
        workers_(options.threads.value_or(AvailableCpus())),
        buffers_(LocalMemoryLimit()),
        plugins_(LocalPluginOptions(options), buffers_),
        engine_(nullptr, workers_, buffers_) {}

  absl::Status LoadOperators() {
    OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const OpRegistry> registry, plugins_.Load(Deadline()));
    engine_.ReplaceRegistry(std::move(registry));
    return absl::OkStatus();
  }

  absl::Status LoadGraphs(const std::string& folder) {
    OPSERVE_ASSIGN_OR_RETURN(NamedGraphs graphs, ReadGraphFolder(folder, buffers_));
    return graphs_.ReplaceNamedGraphs(std::move(graphs), Deadline());
  }

  absl::StatusOr<OpResult> Run(OpCall call, const Residency& residency) const override {
    if (!residency.empty()) return Pin().status();
    return engine_.Run(std::move(call), Deadline());
  }

  absl::StatusOr<std::vector<Tensor>> Infer(OpCall call) const override {
    return engine_.Infer(std::move(call), Deadline());
  }

  absl::StatusOr<std::vector<OpSummary>> ListOps() const override {
    const std::shared_ptr<const OpRegistry> registry = engine_.registry();
    std::vector<OpSummary> summaries;
    for (const std::shared_ptr<const Op>& op : registry->ops()) {
      summaries.push_back({op->prototype().op_type, op->prototype().Summary()});
    }
    return summaries;
  }

  absl::StatusOr<Prototype> Describe(const std::string& op_type) const override {
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, engine_.registry()->Find(op_type));
    return op->prototype();
  }

  absl::StatusOr<GraphResult> RunGraph(GraphCall call, const Residency& residency) const override {
    if (!residency.empty()) return Pin().status();
    return graphs_.Run(std::move(call), Deadline());
  }

  absl::StatusOr<GraphShapes> InferGraph(GraphCall call) const override {
    return graphs_.Infer(std::move(call), Deadline());
  }

  absl::StatusOr<std::vector<GraphSummary>> ListGraphs() const override {
    const std::shared_ptr<const NamedGraphs> graphs = graphs_.named_graphs();
    std::vector<GraphSummary> summaries;
    for (const auto& [name, graph] : *graphs) summaries.push_back({name, graph->Summary()});
    return summaries;
  }

  absl::StatusOr<Graph> DescribeGraph(const std::string& name) const override {
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Graph> graph, graphs_.Find(name));
    return *graph;
  }

  absl::StatusOr<Replica> Pin() const override {
    return InvalidArgument("resident tensors live in a server; leave out --local");
  }

  absl::Status CheckHealth() const override { return absl::OkStatus(); }

 private:
  Cancellation Deadline() const {
    return Cancellation(timeout_ ? Clock::now() + *timeout_ : Clock::time_point::max());
  }

  const std::optional<std::chrono::milliseconds> timeout_;
  WorkerPool workers_;
  BufferPool buffers_;
  PluginHost plugins_;
  Engine engine_;
  mutable GraphEngine graphs_{engine_};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenLocalBackend(const BackendOptions& options) {
  ShowOpLogsIfAsked(options);
  auto backend = std::make_unique<LocalBackend>(options);
  OPSERVE_RETURN_IF_ERROR(backend->LoadOperators());
  if (options.graph_folder) OPSERVE_RETURN_IF_ERROR(backend->LoadGraphs(*options.graph_folder));
  return backend;
}

}  // namespace opserve::cli
