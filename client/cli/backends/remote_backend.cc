#include <utility>

#include "client/cli/backends/backend.h"
#include "client/cli/output/progress_line.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

class RemoteBackend final : public Backend {
 public:
  RemoteBackend(Client client, CallOptions options)
      : client_(std::move(client)), options_(std::move(options)) {}

  absl::StatusOr<OpResult> Run(OpCall call, const Residency& residency) const override {
    ProgressLine line;
    if (residency.empty()) return client_.Run(call, ShowingProgress(line));
    OPSERVE_ASSIGN_OR_RETURN(const Replica replica, Pin());
    return replica.Run(call, residency, ShowingProgress(line));
  }

  absl::StatusOr<std::vector<Tensor>> Infer(OpCall call) const override {
    return client_.Infer(call, options_);
  }

  absl::StatusOr<std::vector<OpSummary>> ListOps() const override {
    return client_.ListOps(options_);
  }

  absl::StatusOr<Prototype> Describe(const std::string& op_type) const override {
    return client_.Describe(op_type, options_);
  }

  absl::StatusOr<GraphResult> RunGraph(GraphCall call, const Residency& residency) const override {
    ProgressLine line;
    if (residency.empty()) return client_.RunGraph(call, ShowingProgress(line));
    OPSERVE_ASSIGN_OR_RETURN(const Replica replica, Pin());
    return replica.RunGraph(call, residency, ShowingProgress(line));
  }

  absl::StatusOr<GraphShapes> InferGraph(GraphCall call) const override {
    return client_.InferGraph(call, options_);
  }

  absl::StatusOr<std::vector<GraphSummary>> ListGraphs() const override {
    return client_.ListGraphs(options_);
  }

  absl::StatusOr<Graph> DescribeGraph(const std::string& name, int64_t version) const override {
    return client_.DescribeGraph(name, version, options_);
  }

  absl::StatusOr<std::optional<ReloadOutcome>> LastReload() const override {
    return client_.LastReload(options_);
  }

  absl::StatusOr<Replica> Pin() const override {
    if (!pinned_.ok()) pinned_ = client_.Pin(options_);
    return pinned_;
  }

  absl::Status CheckHealth() const override { return client_.CheckHealth(options_); }

 private:
  CallOptions ShowingProgress(ProgressLine& line) const {
    return {options_.timeout, [&line](const Progress& progress) { line.Show(progress); }};
  }

  const Client client_;
  const CallOptions options_;
  mutable absl::StatusOr<Replica> pinned_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenRemoteBackend(const BackendOptions& options) {
  OPSERVE_ASSIGN_OR_RETURN(Client client, Client::Connect(options.address, options.connection));
  return std::make_unique<RemoteBackend>(std::move(client),
                                         CallOptions{.timeout = options.timeout});
}

}  // namespace opserve::cli
