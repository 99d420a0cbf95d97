#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace opserve::cli {

enum class Sanitizer { kNone, kAddress, kThread };

struct BuildArguments {
  std::string source_folder;
  std::string plugin_folder;
  std::vector<std::string> include_folders;
  std::vector<std::string> ops;  // Empty for all.
  std::vector<std::string> exclusions;
  std::vector<std::string> prototype_headers;  // These two are files from outside the tree.
  std::vector<std::string> op_info_files;
  std::optional<std::string> vendor;
  bool keeps_going = false;
  bool debug = false;
  Sanitizer sanitizer = Sanitizer::kNone;
  std::optional<int> jobs;
};

// Compiles a source tree into a plugin, and returns the lines that say so. What the compiler prints
// goes to standard error. The new plugin replaces the old one only if it passes `trial`.
absl::StatusOr<std::string> BuildPlugin(
    const BuildArguments& arguments,
    absl::FunctionRef<absl::Status(const std::string& folder)> trial);

}  // namespace opserve::cli
