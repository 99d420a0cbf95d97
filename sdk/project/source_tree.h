#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sdk/project/installation.h"
#include "sdk/project/registration_scan.h"

namespace opserve::cli {

struct SourceFile {
  std::filesystem::path path;
  std::string text;
  Registrations registrations;
};

// The files of a project that go into a plugin, in a fixed order.
struct SourceTree {
  std::filesystem::path root;
  bool has_standard_layout = false;
  std::vector<SourceFile> sources;
  std::vector<SourceFile> headers;
  std::vector<SourceFile> op_info;
  // The root, and each folder with a header somewhere below it.
  std::vector<std::filesystem::path> include_folders;
  // Headers and folders that #include must not find, each perhaps with ours that takes its place.
  std::map<std::filesystem::path, std::filesystem::path> hidden;
  std::vector<std::filesystem::path> folders_read;
};

// Reads op_proto/, cpukernel/ and framework/ if `root` has the first two, and otherwise all of it.
// Either way it passes over tests, build trees, plugins, the vendor's other parts, and what one of
// the patterns in `exclusions` matches. Fails if nothing is to be compiled.
absl::StatusOr<SourceTree> ReadSourceTree(const std::filesystem::path& root,
                                          std::span<const std::string> exclusions);

// If the tree has its own copy of the kernel API, which is for another host, hides that and each
// helper that opserve has too, and leaves out their sources.
void ReplaceVendorsRuntime(const Installation& installation, SourceTree& tree);

}  // namespace opserve::cli
