#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sdk/project/registration_scan.h"

namespace opserve::cli {

struct SourceFile {
  std::filesystem::path path;
  std::string text;
  Registrations registrations;
};

// The files of a project that go into a plugin, in a fixed order.
struct SourceTree {
  std::vector<SourceFile> sources;
  std::vector<SourceFile> headers;
  std::vector<SourceFile> op_info;
  // The root, and each folder with a header somewhere below it.
  std::vector<std::filesystem::path> include_folders;
};

// Reads op_proto/ and cpukernel/ if `root` has both, and otherwise all of it. Either way it passes
// over tests, build trees, plugins and the vendor's other parts. Fails if nothing is to be
// compiled.
absl::StatusOr<SourceTree> ReadSourceTree(const std::filesystem::path& root);

}  // namespace opserve::cli
