#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "sdk/project/build_plugin.h"
#include "sdk/project/installation.h"
#include "sdk/project/jobs.h"
#include "sdk/project/tree_view.h"

namespace opserve::cli {

// The commands that make a plugin, for GCC or Clang. cmake/Plugin.cmake has the same settings.
class Compiler {
 public:
  // Reads CXX, CXXFLAGS and LDFLAGS, and fails if that compiler does not run.
  static absl::StatusOr<Compiler> Find(const BuildArguments& arguments,
                                       const Installation& installation, const JobRunner& runner);

  // One that looks for headers in the tree, and finds its files through `view`.
  Compiler For(const SourceTree& tree, const TreeView& view) const;

  // Without the flags that name files.
  Arguments Command() const;
  Arguments CompileSource(const std::filesystem::path& source,
                          const std::filesystem::path& object) const;
  Arguments CompileHeader(const std::filesystem::path& header,
                          const std::filesystem::path& object) const;
  Arguments Link(std::span<const std::filesystem::path> objects,
                 const std::filesystem::path& plugin) const;

  // What a process must preload to load the plugin; there is one only with --sanitize.
  const std::optional<std::filesystem::path>& sanitizer_runtime() const {
    return sanitizer_runtime_;
  }

 private:
  Compiler() = default;

  Arguments driver_;  // The program, and the flags for both compiling and linking.
  Arguments compile_flags_;
  Arguments link_flags_;
  TreeView view_;
  std::optional<std::filesystem::path> sanitizer_runtime_;
};

// The files that went into an object, as canonical paths.
absl::StatusOr<std::vector<std::filesystem::path>> FilesCompiledInto(
    const std::filesystem::path& object);

}  // namespace opserve::cli
