#include "sdk/project/source_tree.h"

#include <fnmatch.h>

#include <algorithm>
#include <initializer_list>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "core/text/text.h"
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
  const std::string name = folder.filename();
  return IsOneOf(name, {"test", "tests", "testcases", "third_party"}) ||
         // AI Core operators, and the vendor's own copy of the kernel API.
         IsOneOf(from_root, {"tbe", "cpukernel/context"}) ||
         (from_root.parent_path() == "framework" &&
          (absl::StrContains(name, "caffe") || absl::StrContains(name, "fusion"))) ||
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
  explicit TreeReader(std::span<const std::string> exclusions)
      : exclusions_(exclusions), unmatched_(exclusions.begin(), exclusions.end()) {}

  absl::Status AddFolder(const fs::path& folder, const fs::path& from_root) {
    if (IsExcluded(folder, from_root) || !IsFirstVisit(folder)) return absl::OkStatus();
    tree_.folders_read.push_back(folder);
    const size_t headers_before = tree_.headers.size();
    const auto position = std::ssize(tree_.include_folders);
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, ListVisible(folder));
    for (const fs::path& path : paths) {
      if (IsExcluded(path, from_root / path.filename())) continue;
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

  absl::StatusOr<SourceTree> Take() && {
    if (unmatched_.empty()) return std::move(tree_);
    return InvalidArgument(
        "--exclude ", Quote(*unmatched_.begin()),
        " matches nothing that would be read; give a path within SRC, or a name");
  }

 private:
  // A pattern is a path from the root or as the root was given, or a name at any depth.
  bool IsExcluded(const fs::path& path, const fs::path& from_root) {
    bool is_excluded = false;
    for (const std::string& given : exclusions_) {
      const fs::path pattern = (fs::path(given) / "").lexically_normal().parent_path();
      const auto matches = [&](const fs::path& name) {
        return name == pattern || fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0;
      };
      if (from_root.empty() ||
          !(matches(from_root) || matches(path.lexically_normal()) || matches(path.filename()))) {
        continue;
      }
      unmatched_.erase(given);
      is_excluded = true;
    }
    if (is_excluded && !IsSource(path)) tree_.hidden.emplace(path, "");
    return is_excluded;
  }

  static bool IsSource(const fs::path& path) {
    return IsOneOf(path.extension(), {".cc", ".cpp", ".cxx"});
  }

  // Links are followed, so there may be several ways to one place, or a loop.
  bool IsFirstVisit(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    return error || visited_.insert(real).second;
  }

  absl::Status AddFile(const fs::path& path) {
    const std::string extension = path.extension();
    const bool is_source = IsSource(path);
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

  const std::span<const std::string> exclusions_;
  std::set<std::string> unmatched_;
  SourceTree tree_;
  std::set<fs::path> visited_;
};

// The one of ours that the longest ending of `header` spells; empty if there is none.
fs::path OurHeaderFor(const fs::path& header, const Installation& installation) {
  fs::path ending;
  fs::path found;
  for (fs::path rest = header; rest.has_filename(); rest = rest.parent_path()) {
    ending = ending.empty() ? rest.filename() : rest.filename() / ending;
    for (const fs::path& folder : {installation.compat_headers, installation.api_headers}) {
      if (std::error_code error; fs::exists(folder / ending, error)) found = folder / ending;
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<SourceTree> ReadSourceTree(const fs::path& root,
                                          std::span<const std::string> exclusions) {
  TreeReader reader(exclusions);
  const bool has_standard_layout = IsFolder(root / "op_proto") && IsFolder(root / "cpukernel");
  if (has_standard_layout) {
    for (const char* const part : {"op_proto", "cpukernel", "framework"}) {
      if (IsFolder(root / part)) OPSERVE_RETURN_IF_ERROR(reader.AddFolder(root / part, part));
    }
  } else {
    OPSERVE_RETURN_IF_ERROR(reader.AddFolder(root, {}));
  }
  OPSERVE_ASSIGN_OR_RETURN(SourceTree tree, std::move(reader).Take());
  tree.root = root;
  tree.has_standard_layout = has_standard_layout;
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

void ReplaceVendorsRuntime(const Installation& installation, SourceTree& tree) {
  const auto is_api = [](const SourceFile& header) {
    return header.path.filename() == "cpu_context.h";
  };
  if (std::ranges::none_of(tree.headers, is_api)) return;
  std::erase_if(tree.headers, [&](const SourceFile& header) {
    const fs::path ours = OurHeaderFor(header.path.lexically_relative(tree.root), installation);
    return !ours.empty() && tree.hidden.emplace(header.path, ours).second;
  });
  std::erase_if(tree.sources, [&](const SourceFile& source) {
    const auto header = tree.hidden.find(fs::path(source.path).replace_extension(".h"));
    return header != tree.hidden.end() && !header->second.empty();
  });
}

}  // namespace opserve::cli
