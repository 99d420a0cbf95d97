#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "sdk/project/compiler.h"

namespace opserve::cli {

// Compiles a tree's files into `scratch`, and links them. All arguments must outlive it.
class Objects {
 public:
  Objects(const BuildArguments& arguments, const SourceTree& tree, const TreeView& view,
          const Compiler& compiler, const JobRunner& runner, std::filesystem::path scratch)
      : arguments_(arguments),
        tree_(tree),
        view_(view),
        compiler_(compiler.For(tree, view)),
        runner_(runner),
        scratch_(std::move(scratch)) {}

  // With --keep-going, it leaves out the files that do not compile or link.
  absl::Status MakeLibrary(const std::filesystem::path& library);

  size_t count() const { return objects_.size(); }
  // "FILE: why", sorted.
  const std::set<std::string>& left_out() const { return left_out_; }

 private:
  struct Object {
    std::filesystem::path source;
    std::filesystem::path path;
  };

  absl::Status Compile(const std::vector<std::filesystem::path>& files, bool are_headers);
  absl::Status CompileUnincludedPrototypes();
  // Says whether it linked; if not, it has left out those at fault.
  absl::StatusOr<bool> Link(const std::filesystem::path& library);
  bool LeaveOutBlamed(const std::string& linker_output);
  void LeaveOut(const std::filesystem::path& source, std::string_view cause);

  const BuildArguments& arguments_;
  const SourceTree& tree_;
  const TreeView& view_;
  const Compiler compiler_;
  const JobRunner& runner_;
  const std::filesystem::path scratch_;
  std::vector<Object> objects_;
  std::set<std::filesystem::path> tried_;
  std::set<std::string> left_out_;
  size_t for_other_ops_ = 0;
};

}  // namespace opserve::cli
