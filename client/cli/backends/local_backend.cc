#include <cstdio>
#include <utility>

#include "client/cli/backends/backend.h"
#include "client/cli/backends/local_setup.h"
#include "core/exec/buffer_pool.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "server/model/import/model_files.h"
#include "server/plugins/plugin_host.h"
#include "server/service/service.h"

namespace opserve::cli {
namespace {

class LocalBackend final : public Backend {
 public:
  explicit LocalBackend(const BackendOptions& options)
      : timeout_(options.timeout),
        buffers_(LocalMemoryLimit()),
        workers_(options.threads.value_or(AvailableCpus())),
        plugins_(LocalPluginOptions(options), buffers_) {}

  absl::Status Load(const BackendOptions& options) {
    OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const OpRegistry> registry, plugins_.Load(Deadline()));
    const Engine engine(std::move(registry), workers_, buffers_);
    ModelSources sources = {.graph_folder = options.graph_folder.value_or(""),
                            .precision = options.precision};
    if (const std::optional<ModelFile>& file = options.model_file) {
      (IsOnnxFileName(file->path) ? sources.onnx_files : sources.graph_files) = {*file};
    }
    if (!IsInEffect(options.precision)) {
      std::fputs("[warning] this processor lacks bfloat16 products, so they stay float32\n",
                 stderr);
    }
    OPSERVE_ASSIGN_OR_RETURN(NamedModels models, LoadModels(sources, engine, Deadline()));
    service_ =
        std::make_unique<Service>(std::make_shared<const Snapshot>(engine, std::move(models)));
    return absl::OkStatus();
  }

  absl::StatusOr<OpResult> Run(OpCall call, const Residency& residency) const override {
    if (!residency.empty()) return Pin().status();
    return Call<OpResult>(&Service::Run, OpRequest{std::move(call)});
  }

  absl::StatusOr<std::vector<Tensor>> Infer(OpCall call) const override {
    return Call<std::vector<Tensor>>(&Service::Infer, OpRequest{std::move(call)});
  }

  absl::StatusOr<std::vector<OpSummary>> ListOps() const override { return service_->ListOps(); }

  absl::StatusOr<Prototype> Describe(const std::string& op_type) const override {
    return service_->DescribeOp(op_type);
  }

  absl::StatusOr<GraphResult> RunGraph(GraphCall call, const Residency& residency) const override {
    if (!residency.empty()) return Pin().status();
    return Call<GraphResult>(&Service::RunGraph, GraphRequest{std::move(call)});
  }

  absl::StatusOr<std::vector<StepTime>> ProfileGraph(const GraphCall& call) const override {
    return service_->ProfileGraph(call, Deadline());
  }

  absl::StatusOr<GraphShapes> InferGraph(GraphCall call) const override {
    return Call<GraphShapes>(&Service::InferGraph, GraphRequest{std::move(call)});
  }

  absl::StatusOr<std::vector<GraphSummary>> ListGraphs() const override {
    return service_->ListGraphs();
  }

  absl::StatusOr<Graph> DescribeGraph(const std::string& name, int64_t version) const override {
    return service_->DescribeGraph(name, version);
  }

  absl::StatusOr<Replica> Pin() const override {
    return InvalidArgument("resident tensors live in a server; leave out --local");
  }

  absl::Status CheckHealth() const override { return absl::OkStatus(); }

 private:
  Cancellation Deadline() const {
    return Cancellation(timeout_ ? Clock::now() + *timeout_ : Clock::time_point::max());
  }

  template <typename Result, typename Method, typename Request>
  absl::StatusOr<Result> Call(Method method, Request request) const {
    const Cancellation deadline = Deadline();
    return Await<Result>([&](Done<Result> done) {
      std::invoke(method, *service_, std::move(request), deadline, std::move(done));
    });
  }

  const std::optional<std::chrono::milliseconds> timeout_;
  BufferPool buffers_;
  WorkerPool workers_;
  PluginHost plugins_;
  std::unique_ptr<Service> service_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenLocalBackend(const BackendOptions& options) {
  ShowOpLogsIfAsked(options);
  auto backend = std::make_unique<LocalBackend>(options);
  OPSERVE_RETURN_IF_ERROR(backend->Load(options));
  return backend;
}

}  // namespace opserve::cli
