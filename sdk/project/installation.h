#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace opserve::cli {

// What a plugin is compiled and linked against.
struct Installation {
  std::filesystem::path api_headers;
  std::filesystem::path compat_headers;
  std::filesystem::path prototype_headers;
  std::filesystem::path eigen_headers;
  std::filesystem::path library;
};

// Looks beside this program. The build tree is laid out as an installation is.
absl::StatusOr<Installation> FindInstallation();

}  // namespace opserve::cli
