#include "sdk/project/source_tree.h"

#include <algorithm>
#include <initializer_list>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

bool IsOneOf(const std::string& text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool IsPassedOver(const fs::path& folder, const fs::path& from_root) {
  std::error_code error;
  return IsOneOf(folder.filename(), {"test", "tests", "testcases", "third_party"}) ||
         // Framework adapters, AI Core operators, and the vendor's own copy of the kernel API.
         IsOneOf(from_root, {"framework", "tbe", "cpukernel/context"}) ||
         fs::exists(folder / "CMakeCache.txt", error) || fs::exists(folder / "plugin.so", error);
}

// Op info for AI Core operators has the same extension, but other keys.
bool IsAiCpuOpInfo(const SourceFile& file) {
  return file.path.parent_path().filename() == "aicpu_kernel" ||
         absl::StrContains(absl::AsciiStrToLower(file.text), "opinfo.");
}

absl::StatusOr<std::vector<fs::path>> ListVisible(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  if (error) return FileError("read the folder", folder, error.value());
  std::ranges::sort(paths);
  return paths;
}

class TreeReader {
 public:
  absl::Status AddFolder(const fs::path& folder, const fs::path& from_root) {
    if (!IsFirstVisit(folder)) return absl::OkStatus();
    const size_t headers_before = tree_.headers.size();
    const auto position = std::ssize(tree_.include_folders);
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, ListVisible(folder));
    for (const fs::path& path : paths) {
      if (!IsFolder(path)) {
        OPSERVE_RETURN_IF_ERROR(AddFile(path));
      } else if (!IsPassedOver(path, from_root / path.filename())) {
        OPSERVE_RETURN_IF_ERROR(AddFolder(path, from_root / path.filename()));
      }
    }
    if (!from_root.empty() && tree_.headers.size() > headers_before) {
      tree_.include_folders.insert(tree_.include_folders.begin() + position, folder);
    }
    return absl::OkStatus();
  }

  SourceTree Take() && { return std::move(tree_); }

 private:
  // Links are followed, so there may be several ways to one place, or a loop.
  bool IsFirstVisit(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error || visited_.insert(real).second;
  }

  absl::Status AddFile(const fs::path& path) {
    const std::string extension = path.extension();
    const bool is_source = IsOneOf(extension, {".cc", ".cpp", ".cxx"});
    const bool is_header = IsOneOf(extension, {".h", ".hh", ".hpp"});
    const bool is_ini = absl::EqualsIgnoreCase(extension, ".ini");
    if (!(is_source || is_header || is_ini) || !IsFirstVisit(path)) return absl::OkStatus();
    if (std::error_code error; fs::is_other(path, error)) {
      return InvalidArgument(path.string(), " is not a regular file");
    }

    SourceFile file;
    file.path = path;
    OPSERVE_ASSIGN_OR_RETURN(file.text, ReadText(path));
    if (!is_ini) {
      file.registrations = ScanRegistrations(file.text);
      (is_source ? tree_.sources : tree_.headers).push_back(std::move(file));
    } else if (IsAiCpuOpInfo(file)) {
      tree_.op_info.push_back(std::move(file));
    }
    return absl::OkStatus();
  }

  SourceTree tree_;
  std::set<fs::path> visited_;
};

}  // namespace

absl::StatusOr<SourceTree> ReadSourceTree(const fs::path& root) {
  TreeReader reader;
  const bool has_standard_layout = IsFolder(root / "op_proto") && IsFolder(root / "cpukernel");
  if (has_standard_layout) {
    OPSERVE_RETURN_IF_ERROR(reader.AddFolder(root / "op_proto", "op_proto"));
    OPSERVE_RETURN_IF_ERROR(reader.AddFolder(root / "cpukernel", "cpukernel"));
  } else {
    OPSERVE_RETURN_IF_ERROR(reader.AddFolder(root, {}));
  }
  SourceTree tree = std::move(reader).Take();
  tree.include_folders.insert(tree.include_folders.begin(), root);

  const auto has_prototype = [](const SourceFile& file) {
    return !file.registrations.prototypes.empty();
  };
  if (tree.sources.empty() && std::ranges::none_of(tree.headers, has_prototype)) {
    return InvalidArgument("no sources (.cc, .cpp or .cxx) in ",
                           has_standard_layout ? "op_proto/ or cpukernel/ of " : "", root.string(),
                           "; `opserve new NAME` writes a project to start from");
  }
  return tree;
}

}  // namespace opserve::cli
