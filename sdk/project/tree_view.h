#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "sdk/project/source_tree.h"

namespace opserve::cli {

// A tree as the compiler sees it. No flag hides a header from a file beside it, so where some are
// hidden, that is a folder of links to all the rest.
class TreeView {
 public:
  // The tree itself.
  TreeView() = default;

  // Any links go in `place`, which is absolute and does not exist yet.
  static absl::StatusOr<TreeView> Make(const SourceTree& tree, const std::filesystem::path& place);

  // A path outside the tree stays as it is.
  std::filesystem::path PathOf(const std::filesystem::path& original) const;
  std::string WithOriginalPaths(const std::string& text) const;

  // The flag that puts the original paths in debug information; empty if none is needed.
  std::string PrefixMapFlag() const;

 private:
  std::filesystem::path root_;
  std::filesystem::path place_;  // Empty for the tree itself.
};

}  // namespace opserve::cli
