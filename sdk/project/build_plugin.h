#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace opserve::cli {

struct BuildArguments {
  std::string source_folder;
  std::string plugin_folder;
  std::vector<std::string> include_folders;
  std::vector<std::string> ops;  // Empty for all.
  bool debug = false;
  bool sanitize = false;
  std::optional<int> jobs;
};

// Compiles a source tree into a plugin, and returns a line that says so. What the compiler prints
// goes to standard error. The new plugin replaces the old one only if it passes `trial`.
absl::StatusOr<std::string> BuildPlugin(
    const BuildArguments& arguments,
    absl::FunctionRef<absl::Status(const std::string& folder)> trial);

}  // namespace opserve::cli
