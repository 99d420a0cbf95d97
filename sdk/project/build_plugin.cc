#include "sdk/project/build_plugin.h"

#include <filesystem>
#include <set>
#include <system_error>

#include "absl/strings/str_join.h"
#include "core/exec/machine.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/project/compiler.h"
#include "sdk/project/jobs.h"
#include "sdk/project/op_choice.h"
#include "sdk/project/source_tree.h"
#include "sdk/project/staged_plugin.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CheckIncludeFolders(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    std::error_code error;
    if (!fs::is_directory(folder, error)) return InvalidArgument("-I: no folder ", folder);
  }
  return absl::OkStatus();
}

std::string Count(size_t count, std::string_view noun) {
  return Cat(count, " ", noun, count == 1 ? "" : "s");
}

// One run of the compiler over a tree.
class Build {
 public:
  Build(const BuildArguments& arguments, const SourceTree& tree, const Compiler& compiler,
        const JobRunner& runner, const StagedPlugin& plugin)
      : arguments_(arguments), tree_(tree), compiler_(compiler), runner_(runner), plugin_(plugin) {}

  absl::Status CompileSources() {
    std::vector<Job> jobs;
    for (const SourceFile& source : tree_.sources) {
      if (IsForOtherOps(source, arguments_.ops)) {
        ++sources_left_out_;
      } else {
        jobs.push_back({compiler_.CompileSource(source.path, AddObject(source)), Failure(source)});
      }
    }
    return runner_.Run(jobs);
  }

  // REG_OP registers only where it is compiled, and a prototype needs no source of its own.
  absl::Status CompileUnincludedPrototypes() {
    std::set<fs::path> included;
    for (const fs::path& object : objects_) {
      OPSERVE_ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesCompiledInto(object));
      included.insert(files.begin(), files.end());
    }
    std::vector<Job> jobs;
    for (const SourceFile& header : tree_.headers) {
      if (header.registrations.prototypes.empty() || IsForOtherOps(header, arguments_.ops))
        continue;
      if (std::error_code error; included.contains(fs::canonical(header.path, error))) continue;
      jobs.push_back({compiler_.CompileHeader(header.path, AddObject(header)), Failure(header)});
    }
    return runner_.Run(jobs);
  }

  absl::Status Link() const {
    Job job = {compiler_.Link(objects_, plugin_.content() / "plugin.so"),
               "cannot link the plugin; for an undefined reference, add the source that defines "
               "it, or name its library in LDFLAGS"};
    if (sources_left_out_ > 0) {
      job.failure += Cat(" (--op left out ", Count(sources_left_out_, "source"), ")");
    }
    return runner_.Run({&job, 1});
  }

  absl::Status WriteManifest() const {
    std::string text = "[plugin]\nabi = 1\n";
    if (!arguments_.ops.empty()) {
      const std::set<std::string> ops(arguments_.ops.begin(), arguments_.ops.end());
      text += Cat("operators = ", absl::StrJoin(ops, ", "), "\n");
    }
    if (const auto& runtime = compiler_.sanitizer_runtime()) {
      text += Cat("preload = ", runtime->string(), "\n");
    }
    return WriteNewFile(plugin_.content() / "plugin.ini", text);
  }

  absl::Status CopyOpInfo() const {
    std::set<std::string> taken;
    for (const SourceFile& file : tree_.op_info) {
      const std::string stem = file.path.stem();
      std::string name = stem + ".ini";
      for (int copy = 2; !taken.insert(name).second; ++copy) name = Cat(stem, "-", copy, ".ini");
      OPSERVE_RETURN_IF_ERROR(WriteNewFile(plugin_.content() / "op_info" / name, file.text));
    }
    return absl::OkStatus();
  }

  std::string Summary() const {
    return Cat("Built ", Printable(arguments_.plugin_folder), " from ",
               Count(objects_.size(), "source"), " and ",
               Count(tree_.op_info.size(), "op info file"), ".\n");
  }

 private:
  static std::string Failure(const SourceFile& file) {
    return Cat("cannot compile ", file.path.string());
  }

  // Numbered, since a prototype and its kernel often have the same name.
  fs::path AddObject(const SourceFile& file) {
    constexpr size_t kMaxStem = 100;
    const std::string stem = file.path.stem().string().substr(0, kMaxStem);
    return objects_.emplace_back(plugin_.scratch() / Cat(objects_.size(), "-", stem, ".o"));
  }

  const BuildArguments& arguments_;
  const SourceTree& tree_;
  const Compiler& compiler_;
  const JobRunner& runner_;
  const StagedPlugin& plugin_;
  std::vector<fs::path> objects_;
  size_t sources_left_out_ = 0;
};

}  // namespace

absl::StatusOr<std::string> BuildPlugin(
    const BuildArguments& arguments,
    absl::FunctionRef<absl::Status(const std::string& folder)> trial) {
  OPSERVE_ASSIGN_OR_RETURN(const SourceTree tree, ReadSourceTree(arguments.source_folder));
  OPSERVE_RETURN_IF_ERROR(CheckOpsExist(tree, arguments.ops));
  OPSERVE_RETURN_IF_ERROR(CheckIncludeFolders(arguments.include_folders));
  const JobRunner runner(arguments.jobs.value_or(AvailableCpus()));
  OPSERVE_ASSIGN_OR_RETURN(const Compiler compiler,
                           Compiler::Find(arguments, tree.include_folders, runner));
  StagedPlugin plugin;
  OPSERVE_RETURN_IF_ERROR(plugin.Open(arguments.plugin_folder));

  Build build(arguments, tree, compiler, runner, plugin);
  OPSERVE_RETURN_IF_ERROR(build.CompileSources());
  OPSERVE_RETURN_IF_ERROR(build.CompileUnincludedPrototypes());
  OPSERVE_RETURN_IF_ERROR(build.Link());
  OPSERVE_RETURN_IF_ERROR(build.WriteManifest());
  OPSERVE_RETURN_IF_ERROR(build.CopyOpInfo());
  OPSERVE_RETURN_IF_ERROR(trial(plugin.content()));
  OPSERVE_RETURN_IF_ERROR(plugin.Commit());
  return build.Summary();
}

}  // namespace opserve::cli
