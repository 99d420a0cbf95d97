#include "sdk/project/staged_plugin.h"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>

#include "client/cli/files.h"
#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

bool IsPartOfPlugin(const fs::path& name, bool is_vendors) {
  const bool is_header = name.native().starts_with("op_proto/inc/");
  if (is_vendors && (is_header || name == "op_proto" || name == "op_proto/inc")) return true;
  return name == "plugin.so" || name == "plugin.ini" || name == "op_info" ||
         (name.parent_path() == "op_info" && name.extension() == ".ini");
}

// Puts `next` where the folder `current` is. Leaves the cause of a failure in errno.
bool ReplaceFolder(const fs::path& next, const fs::path& current, const fs::path& aside) {
  if (renameat2(AT_FDCWD, next.c_str(), AT_FDCWD, current.c_str(), RENAME_EXCHANGE) == 0) {
    return true;
  }
  // Some file systems, such as NFS, cannot exchange. There the folder is absent for a moment.
  if (std::rename(current.c_str(), aside.c_str()) != 0) return false;
  if (std::rename(next.c_str(), current.c_str()) == 0) return true;
  const int cause = errno;
  std::rename(aside.c_str(), current.c_str());
  errno = cause;
  return false;
}

}  // namespace

StagedPlugin::~StagedPlugin() {
  std::error_code error;
  if (!scratch_.empty()) fs::remove_all(scratch_, error);
}

absl::Status StagedPlugin::Open(const fs::path& destination) {
  if (destination.empty()) return InvalidArgument("--out takes a folder, not \"\"");
  destination_ = Resolve(destination);
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  OPSERVE_RETURN_IF_ERROR(CheckReplaceable());

  const fs::path parent = destination_.parent_path();
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) return FileError("make the folder", parent, error.value());
  std::string scratch = parent / ".opserve-build-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) return FileError("build beside the plugin, in", parent);
  scratch_ = scratch;
  fs::create_directory(content(), error);
  return error ? FileError("make the folder", content(), error.value()) : absl::OkStatus();
}

absl::Status StagedPlugin::Commit() {
  // Files may have arrived while the compiler ran.
  OPSERVE_RETURN_IF_ERROR(CheckReplaceable());
  std::error_code error;
  if (const fs::file_status old = fs::status(destination_, error); fs::exists(old)) {
    fs::permissions(content(), old.permissions(), error);
  }
  if (std::rename(content().c_str(), destination_.c_str()) == 0) return absl::OkStatus();
  const bool is_occupied = errno == ENOTEMPTY || errno == EEXIST || errno == EXDEV;
  if (is_occupied && ReplaceFolder(content(), destination_, scratch_ / "old")) {
    return absl::OkStatus();
  }
  if (errno != EBUSY) return FileError("replace", destination_);
  return InvalidArgument("cannot replace ", destination_.string(),
                         ", which is a mount point; give --out a folder inside it");
}

absl::Status StagedPlugin::CheckReplaceable() const {
  std::error_code error;
  if (!fs::exists(destination_, error) && !error) return absl::OkStatus();
  const bool has_manifest = Exists(destination_ / "plugin.ini");
  for (fs::recursive_directory_iterator entry(destination_, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().lexically_relative(destination_);
    if (has_manifest && IsPartOfPlugin(name, destination_.parent_path().filename() == "vendors"))
      continue;
    return InvalidArgument("--out is replaced as a whole, but ", destination_.string(), " holds ",
                           name.string(), ", which no build put there; move that away, or name ",
                           "a new folder");
  }
  return error ? FileError("put the plugin in", destination_, error.value()) : absl::OkStatus();
}

}  // namespace opserve::cli
