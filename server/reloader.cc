#include "server/reloader.h"

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::StatusOr<std::shared_ptr<const Snapshot>> SnapshotSource::Load(
    const Cancellation& cancellation, bool must_have_graphs) const {
  OPSERVE_ASSIGN_OR_RETURN(Authenticator authenticator, options.credentials.Read());
  OPSERVE_ASSIGN_OR_RETURN(auto registry, plugins.Load(cancellation));
  const Engine engine(std::move(registry), pool, memory, options.max_queued);
  std::vector<std::string> passed_over;
  OPSERVE_ASSIGN_OR_RETURN(NamedModels models,
                           LoadModels(options.models, engine, cancellation, &passed_over));
  for (const std::string& file : passed_over) {
    Log(LogLevel::kInfo, "passed over a file that is no graph", {{"file", file}});
  }
  if (!IsInEffect(options.models.precision)) {
    Log(LogLevel::kWarning, "this processor lacks bfloat16 products, so they stay float32", {});
  }
  for (const ModelFile& file : options.models.onnx_files) {
    Log(LogLevel::kInfo, "loaded a model", {{"name", file.name}, {"file", file.path}});
  }
  if (const std::string& folder = options.models.graph_folder; !folder.empty()) {
    const int64_t count = std::ssize(models) - std::ssize(options.models.onnx_files);
    // A volume that is being remounted looks like this.
    if (count == 0 && must_have_graphs) {
      return InvalidArgument(Printable(folder),
                             " holds no graph; to serve none, restart the server");
    }
    count == 0 ? Log(LogLevel::kWarning, "the folder holds no graph", {{"folder", folder}})
               : Log(LogLevel::kInfo, "loaded graphs", {{"count", count}});
  }
  return std::make_shared<const Snapshot>(engine, std::move(models), std::move(authenticator));
}

Reloader::Reloader(const SnapshotSource& source, Service& service)
    : source_(source), service_(service), thread_(std::async(std::launch::async, [this] {
        while (AwaitRequest()) Reload();
      })) {}

void Reloader::Request() {
  const std::lock_guard lock(mutex_);
  is_requested_ = true;
  changed_.notify_one();
}

void Reloader::Cancel() {
  const std::lock_guard lock(mutex_);
  cancellation_.Cancel();
  changed_.notify_one();
}

bool Reloader::AwaitRequest() {
  // A watcher of files sends a signal for each that changes.
  constexpr std::chrono::milliseconds kRestOfABurst{50};
  const auto is_cancelled = [this] { return !cancellation_.Check().ok(); };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_requested_ || is_cancelled(); });
  if (changed_.wait_for(lock, kRestOfABurst, is_cancelled)) return false;
  is_requested_ = false;
  return true;
}

void Reloader::Reload() {
  const bool serves_graphs =
      service_.snapshot()->models.models().size() > source_.options.models.onnx_files.size();
  auto snapshot = source_.Load(cancellation_, /*must_have_graphs=*/serves_graphs);
  if (!snapshot.ok()) {
    return Log(LogLevel::kError, "the reload failed; all stays as it was",
               {{"error", std::string(snapshot.status().message())}});
  }
  service_.Replace(*std::move(snapshot));
  Log(LogLevel::kInfo, "reloaded");
}

}  // namespace opserve
