#include "server/reloader.h"

#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

absl::StatusOr<std::shared_ptr<const Snapshot>> SnapshotSource::Load(
    const Cancellation& cancellation, const NamedModels& earlier) const {
  OPSERVE_ASSIGN_OR_RETURN(Authenticator authenticator, options.credentials.Read());
  OPSERVE_ASSIGN_OR_RETURN(auto registry, plugins.Load(cancellation));
  const Engine engine(std::move(registry), pool, memory, options.max_queued);
  const auto log = [](LogLevel level, std::string_view message,
                      std::initializer_list<LogField> fields) { Log(level, message, fields); };
  OPSERVE_ASSIGN_OR_RETURN(NamedModels models,
                           LoadModels(options.models, engine, cancellation, earlier, log));
  if (!IsInEffect(options.models.precision)) {
    Log(LogLevel::kWarning, "this processor lacks bfloat16 products, so they stay float32", {});
  }
  return std::make_shared<const Snapshot>(engine, std::move(models), std::move(authenticator),
                                          options.most_group_rows);
}

FileStamps SnapshotSource::StampFiles(const NamedModels& served) const {
  FileStamps stamps;
  if (options.reload_interval == Clock::duration::zero()) return stamps;
  const auto add = [&](const std::string& path) {
    if (!path.empty()) AddStamps(path, stamps);
  };
  const auto add_credentials = [&](const auto&... files) {
    (add(files.can_be_read_again ? files.path : ""), ...);
  };
  const CredentialFiles& credentials = options.credentials;
  add_credentials(credentials.tokens, credentials.certificate, credentials.key,
                  credentials.client_ca);
  std::ranges::for_each(options.plugins.folders, add);
  add(options.models.graph_folder);
  add(options.models.repository);
  for (const ModelFile& file : options.models.onnx_files) {
    add(file.path);
    const auto found = served.find(file.name);
    if (found == served.end()) continue;
    // External data counts once it differs, since the first load has no list of it to stamp.
    for (const FileStamp& stamp : std::span(NewestOf(found->second).files).subspan(1)) {
      if (!stamp.IsCurrent()) add(stamp.path);
    }
  }
  return stamps;
}

Reloader::Reloader(const SnapshotSource& source, Service& service, FileStamps loaded)
    : source_(source),
      service_(service),
      tried_(std::move(loaded)),
      thread_(std::async(std::launch::async, [this] {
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
  const auto is_due = [&] { return is_requested_ || is_cancelled(); };
  const Clock::duration interval = source_.options.reload_interval;
  if (interval == Clock::duration::zero()) changed_.wait(lock, is_due);
  while (!changed_.wait_for(lock, interval, is_due)) {
    lock.unlock();
    if (HaveChangedAndSettled()) return true;
    lock.lock();
  }
  if (changed_.wait_for(lock, kRestOfABurst, is_cancelled)) return false;
  is_requested_ = false;
  return true;
}

// A file that is being copied differs from one look to the next.
bool Reloader::HaveChangedAndSettled() {
  const FileStamps before =
      std::exchange(seen_, source_.StampFiles(service_.snapshot()->models.models()));
  return seen_ == before && (seen_ != tried_ || Clock::now() >= next_retry_);
}

void Reloader::Reload() {
  // The cause of a failure may pass, as a full budget does, though no file changes.
  constexpr int kIntervalsBetweenRetries = 10;
  const NamedModels earlier = service_.snapshot()->models.models();
  FileStamps if_loaded = source_.StampFiles({});
  tried_ = source_.StampFiles(earlier);
  auto snapshot = source_.Load(cancellation_, earlier);
  if (!snapshot.ok()) {
    service_.NoteFailedReload(snapshot.status());
    next_retry_ = Clock::now() + kIntervalsBetweenRetries * source_.options.reload_interval;
    return Log(LogLevel::kError, "the reload failed; all stays as it was",
               {{"error", std::string(snapshot.status().message())}});
  }
  tried_ = std::move(if_loaded);
  next_retry_ = Clock::time_point::max();
  service_.Replace(*std::move(snapshot));
  Log(LogLevel::kInfo, "reloaded");
}

}  // namespace opserve
