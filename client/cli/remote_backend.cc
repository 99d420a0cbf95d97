#include <utility>

#include "client/cli/backend.h"
#include "client/cli/progress_line.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

class RemoteBackend final : public Backend {
 public:
  RemoteBackend(Client client, CallOptions options)
      : client_(std::move(client)), options_(std::move(options)) {}

  absl::StatusOr<OpResult> Run(OpCall call) const override {
    ProgressLine line;
    const auto show = [&line](const Progress& progress) { line.Show(progress); };
    return client_.Run(call, {.timeout = options_.timeout, .on_progress = show});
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

  absl::Status CheckHealth() const override { return client_.CheckHealth(options_); }

 private:
  const Client client_;
  const CallOptions options_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenRemoteBackend(const BackendOptions& options) {
  OPSERVE_ASSIGN_OR_RETURN(Client client, Client::Connect(options.address, options.connection));
  return std::make_unique<RemoteBackend>(std::move(client),
                                         CallOptions{.timeout = options.timeout});
}

}  // namespace opserve::cli
