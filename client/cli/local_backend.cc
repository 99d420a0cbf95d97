#include <cstdio>
#include <string_view>
#include <utility>

#include "client/cli/backend.h"
#include "core/buffer_pool.h"
#include "core/machine.h"
#include "core/op_log_capture.h"
#include "core/status.h"
#include "core/text.h"
#include "server/engine/engine.h"

namespace opserve::cli {
namespace {

std::string_view LevelName(OpLogLevel level) {
  if (level == OpLogLevel::kDebug) return "debug";
  if (level == OpLogLevel::kInfo) return "info";
  return level == OpLogLevel::kWarning ? "warning" : "error";
}

void ShowOpLog(OpLogLevel level, std::string_view op_type, std::string_view text) {
  const std::string line = Printable(Cat("[", LevelName(level), "] ", op_type, ": ", text));
  std::fprintf(stderr, "%s\n", line.c_str());
}

class LocalBackend final : public Backend {
 public:
  LocalBackend(std::shared_ptr<const OpRegistry> registry, const BackendOptions& options)
      : timeout_(options.timeout),
        workers_(options.threads.value_or(AvailableCpus())),
        buffers_(AvailableMemory() / 2),
        engine_(std::move(registry), workers_, buffers_) {}

  absl::StatusOr<OpResult> Run(OpCall call) const override {
    const Cancellation deadline(timeout_ ? Clock::now() + *timeout_ : Clock::time_point::max());
    return engine_.Run(std::move(call), deadline);
  }

  absl::StatusOr<std::vector<Tensor>> Infer(OpCall call) const override {
    return engine_.Infer(std::move(call));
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

  absl::Status CheckHealth() const override { return absl::OkStatus(); }

 private:
  const std::optional<std::chrono::milliseconds> timeout_;
  WorkerPool workers_;
  BufferPool buffers_;
  Engine engine_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> OpenLocalBackend(const BackendOptions& options) {
  if (options.verbose) SetOpLogHandler(OpLogLevel::kDebug, ShowOpLog);
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const OpRegistry> registry, BuiltInRegistry());
  return std::make_unique<LocalBackend>(std::move(registry), options);
}

}  // namespace opserve::cli
