#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "sdk/project/source_tree.h"

namespace opserve::cli {

// Copies into `folder` the headers with prototypes of `ops`, or of all if there are none, and those
// of the tree that they include.
absl::Status CopyPrototypeHeaders(const SourceTree& tree, std::span<const std::string> ops,
                                  const std::filesystem::path& folder);

}  // namespace opserve::cli
