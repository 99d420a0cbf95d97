#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "sdk/check/case.h"

namespace opserve::cli {

// Writes a file of that one case, and its tensors, into `folder`, and gives the file's path.
absl::StatusOr<std::string> SaveCase(const Case& saved, const std::filesystem::path& folder);

}  // namespace opserve::cli
