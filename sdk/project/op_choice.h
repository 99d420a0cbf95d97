// What --op selects from a source tree.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "sdk/project/source_tree.h"

namespace opserve::cli {

// Fails, naming the nearest, if the tree plainly has no kernel for one of `ops`.
absl::Status CheckOpsExist(const SourceTree& tree, std::span<const std::string> ops);

// Whether `file` plainly belongs to operators other than `ops`. No `ops` means all of them.
bool IsForOtherOps(const SourceFile& file, std::span<const std::string> ops);

}  // namespace opserve::cli
