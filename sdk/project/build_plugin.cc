#include "sdk/project/build_plugin.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>

#include "absl/strings/str_join.h"
#include "client/cli/words.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/project/compile_commands.h"
#include "sdk/project/objects.h"
#include "sdk/project/op_choice.h"
#include "sdk/project/staged_plugin.h"
#include "sdk/project/text_files.h"
#include "sdk/project/vendor_headers.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CheckPathsExist(const BuildArguments& arguments) {
  std::error_code error;
  for (const std::string& folder : arguments.include_folders) {
    if (!fs::is_directory(folder, error)) return InvalidArgument("-I: no folder ", folder);
  }
  for (const std::string& file : arguments.prototype_headers) {
    if (!fs::is_regular_file(file, error)) return InvalidArgument("--prototypes: no file ", file);
  }
  return absl::OkStatus();
}

absl::StatusOr<fs::path> DestinationOf(const BuildArguments& arguments) {
  if (!arguments.vendor || arguments.plugin_folder.empty()) return arguments.plugin_folder;
  const auto is_allowed = [](char c) { return IsWordCharacter(c) || c == '-'; };
  if (arguments.vendor->empty() || !std::ranges::all_of(*arguments.vendor, is_allowed)) {
    return InvalidArgument("--vendor takes letters, digits, _ and -, not ",
                           Quote(*arguments.vendor));
  }
  return fs::path(arguments.plugin_folder) / "vendors" / *arguments.vendor;
}

std::string Manifest(const BuildArguments& arguments, const Compiler& compiler) {
  std::string text = "[plugin]\nabi = 1\n";
  if (!arguments.ops.empty()) {
    const std::set<std::string> ops(arguments.ops.begin(), arguments.ops.end());
    text += Cat("operators = ", absl::StrJoin(ops, ", "), "\n");
  }
  if (arguments.keeps_going) text += "partial = true\n";
  if (const auto& runtime = compiler.sanitizer_runtime()) {
    text += Cat("preload = ", runtime->string(), "\n");
  }
  return text;
}

// Those from outside the tree are read last, and so win.
absl::Status AddOpInfo(const std::vector<std::string>& paths, SourceTree& tree) {
  for (const fs::path path : paths) {
    OPSERVE_ASSIGN_OR_RETURN(std::string text, ReadText(path));
    tree.op_info.push_back({Cat("~", path.stem().string(), ".ini"), std::move(text), {}});
  }
  return absl::OkStatus();
}

absl::Status CopyOpInfo(const SourceTree& tree, const fs::path& folder) {
  std::set<std::string> taken;
  for (const SourceFile& file : tree.op_info) {
    const std::string stem = file.path.stem();
    std::string name = stem + ".ini";
    for (int copy = 2; !taken.insert(name).second; ++copy) name = Cat(stem, "-", copy, ".ini");
    OPSERVE_RETURN_IF_ERROR(WriteNewFile(folder / name, file.text));
  }
  return absl::OkStatus();
}

std::string Summary(const fs::path& destination, const SourceTree& tree, const Objects& objects) {
  std::string text;
  const auto replaced =
      std::ranges::count_if(tree.hidden, [](const auto& entry) { return !entry.second.empty(); });
  if (replaced > 0) {
    text += Cat("Used opserve's own in place of ", Counted(replaced, "header"),
                " of the vendor's runtime, and of their sources.\n");
  }
  if (!objects.left_out().empty()) {
    text += Cat("Left out ", Counted(objects.left_out().size(), "file"), ":\n  ",
                absl::StrJoin(objects.left_out(), "\n  "), "\n");
  }
  return Cat(text, "Built ", Printable(destination.string()), " from ",
             Counted(objects.count(), "source"), " and ",
             Counted(tree.op_info.size(), "op info file"), ".\n");
}

}  // namespace

absl::StatusOr<std::string> BuildPlugin(
    const BuildArguments& arguments,
    absl::FunctionRef<absl::Status(const std::string& folder)> trial) {
  OPSERVE_ASSIGN_OR_RETURN(SourceTree tree,
                           ReadSourceTree(arguments.source_folder, arguments.exclusions));
  OPSERVE_RETURN_IF_ERROR(CheckOpsExist(tree, arguments.ops));
  OPSERVE_RETURN_IF_ERROR(CheckPathsExist(arguments));
  OPSERVE_RETURN_IF_ERROR(AddOpInfo(arguments.op_info_files, tree));
  OPSERVE_ASSIGN_OR_RETURN(const fs::path destination, DestinationOf(arguments));
  OPSERVE_ASSIGN_OR_RETURN(const Installation installation, FindInstallation());
  ReplaceVendorsRuntime(installation, tree);
  const JobRunner runner(arguments.jobs.value_or(AvailableCpus()));
  OPSERVE_ASSIGN_OR_RETURN(const Compiler compiler,
                           Compiler::Find(arguments, installation, runner));
  StagedPlugin plugin;
  OPSERVE_RETURN_IF_ERROR(plugin.Open(destination));
  if (tree.has_standard_layout) WriteCompileCommands(tree, compiler);

  const fs::path content = plugin.content();
  if (arguments.vendor) {
    OPSERVE_RETURN_IF_ERROR(CopyPrototypeHeaders(tree, arguments.ops, content / "op_proto/inc"));
  }
  OPSERVE_ASSIGN_OR_RETURN(const TreeView view, TreeView::Make(tree, plugin.scratch() / "source"));
  Objects objects(arguments, tree, view, compiler, runner, plugin.scratch());
  OPSERVE_RETURN_IF_ERROR(objects.MakeLibrary(content / "plugin.so"));
  OPSERVE_RETURN_IF_ERROR(WriteNewFile(content / "plugin.ini", Manifest(arguments, compiler)));
  OPSERVE_RETURN_IF_ERROR(CopyOpInfo(tree, content / "op_info"));
  if (absl::Status tried = trial(content); !tried.ok()) {
    for (const std::string& line : objects.left_out())
      std::fprintf(stderr, "left out %s\n", line.c_str());
    return tried;
  }
  OPSERVE_RETURN_IF_ERROR(plugin.Commit());
  return Summary(destination, tree, objects);
}

}  // namespace opserve::cli
