#include "server/model/import/repository.h"

#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/model/import/triton_config.h"

namespace opserve {
namespace {

using Path = std::filesystem::path;

// Without hidden ones, such as those through which Kubernetes mounts a volume.
absl::StatusOr<std::set<Path>> FoldersIn(const Path& parent) {
  std::set<Path> folders;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(parent, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if (!name.starts_with('.') && name != "lost+found" && entry->is_directory(ignored)) {
      folders.insert(entry->path());
    }
  }
  if (error)
    return InvalidArgument("cannot read ", Printable(parent.string()), ": ", error.message());
  return folders;
}

absl::StatusOr<TritonConfig> ReadConfig(const Path& model) {
  const Path path = model / "config.pbtxt";
  std::error_code error;
  if (!exists(symlink_status(path, error))) return TritonConfig();
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  absl::StatusOr<TritonConfig> config = ParseTritonConfig(text, model.filename());
  if (!config.ok()) return WithContext(Printable(path.string()), config.status());
  return config;
}

// One that is still empty is on its way, or has been cleared.
absl::StatusOr<std::map<int64_t, Path>> FindVersions(const Path& model, const TritonConfig& config,
                                                     const LoadLog& log) {
  OPSERVE_ASSIGN_OR_RETURN(const std::set<Path> folders, FoldersIn(model));
  std::map<int64_t, Path> versions;
  for (const Path& folder : folders) {
    const std::string name = folder.filename();
    int64_t version = 0;
    if (!absl::SimpleAtoi(name, &version) || version < 1 || Cat(version) != name) {
      log(LogLevel::kInfo, "passed over a folder that is no version",
          {{"folder", folder.string()}});
      continue;
    }
    std::error_code error;
    Path file = folder / config.file_name;
    if (is_directory(file, error)) file /= "model.onnx";
    if (status(file, error).type() != std::filesystem::file_type::not_found) {
      versions.emplace(version, file);
    } else {
      log(LogLevel::kInfo, "passed over a version without its file", {{"file", file.string()}});
    }
  }
  return versions;
}

absl::Status ListVersions(const Path& model, const LoadLog& log, std::vector<ModelFile>& files) {
  const std::string name = model.filename();
  const std::string cited = Printable(model.string());
  if (Printable(name) != name) return InvalidArgument(cited, ": a model's name must be printable");
  OPSERVE_ASSIGN_OR_RETURN(const TritonConfig config, ReadConfig(model));
  if (!config.passed_over.empty()) {
    log(LogLevel::kInfo, "passed over settings that change no result",
        {{"model", name}, {"settings", absl::StrJoin(config.passed_over, ",")}});
  }
  OPSERVE_ASSIGN_OR_RETURN(const auto versions, FindVersions(model, config, log));
  if (versions.empty()) {
    return InvalidArgument(cited, " has no version, such as 1/", Printable(config.file_name));
  }
  for (const int64_t version : config.named_versions) {
    if (versions.contains(version)) continue;
    return InvalidArgument(cited, ": version_policy names ", version, ", but there is no ", version,
                           "/", Printable(config.file_name));
  }
  int64_t newer = std::ssize(versions);
  for (const auto& [version, file] : versions) {
    const bool is_served = config.named_versions.empty() ? --newer < config.newest_versions
                                                         : config.named_versions.contains(version);
    if (is_served) files.push_back({name, file, version});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<ModelFile>> ListRepository(const std::string& folder,
                                                      const LoadLog& log) {
  OPSERVE_ASSIGN_OR_RETURN(const std::set<Path> models, FoldersIn(folder));
  std::vector<ModelFile> files;
  for (const Path& model : models) OPSERVE_RETURN_IF_ERROR(ListVersions(model, log, files));
  return files;
}

}  // namespace opserve
