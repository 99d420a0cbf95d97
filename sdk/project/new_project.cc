#include "sdk/project/new_project.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "client/cli/words.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/project/project_template.h"
#include "sdk/project/text_files.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

// The name becomes a class's. With a capital first, it cannot be a keyword.
absl::Status CheckName(const std::string& name) {
  constexpr size_t kMaxLength = 100;
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (!absl::ascii_isupper(name[0]) || name.size() > kMaxLength ||
      !std::ranges::all_of(name, is_allowed)) {
    return InvalidArgument(Quote(name), " is no name for an operator; use up to ", kMaxLength,
                           " letters, digits and _, with a capital first, as in MyOp");
  }
  // Macros, and names whose files would hide the headers that the project includes.
  for (const char* taken : {"EOF", "NULL", "CpuKernel", "CustCpuUtils"}) {
    if (name == taken) return InvalidArgument(name, " has a meaning already; choose another name");
  }
  return absl::OkStatus();
}

absl::Status CheckUnused(const fs::path& folder) {
  if (folder.empty()) return InvalidArgument("--out takes a folder, not \"\"");
  std::error_code error;
  if (!fs::exists(folder, error)) return absl::OkStatus();
  if (fs::is_directory(folder, error) && fs::is_empty(folder, error)) return absl::OkStatus();
  return absl::AlreadyExistsError(
      Cat(folder.string(), " exists already; give --out a new or empty folder"));
}

// Takes back what was written, so that the command can be run again.
void Remove(const fs::path& folder, const std::vector<fs::path>& files) {
  std::error_code error;
  for (fs::path file : files) {
    while (!file.empty() && fs::remove(folder / file, error)) file = file.parent_path();
  }
}

absl::Status Write(const fs::path& folder, const std::vector<ProjectFile>& files) {
  std::vector<fs::path> written;
  for (const ProjectFile& file : files) {
    if (absl::Status status = WriteNewFile(folder / file.path, file.text); !status.ok()) {
      Remove(folder, written);
      return status;
    }
    written.emplace_back(file.path);
  }
  return absl::OkStatus();
}

std::string ForShell(const fs::path& path) { return ShellWord(AsArgument(path)); }

std::string NextSteps(const std::string& op_type, const fs::path& folder,
                      const std::vector<ProjectFile>& files) {
  size_t width = 0;
  for (const ProjectFile& file : files) width = std::max(width, file.path.size());
  std::string text = Cat("Wrote ", op_type, ", which computes y = factor * x, in ",
                         Printable(folder.string()), ":\n");
  for (const ProjectFile& file : files) {
    absl::StrAppendFormat(&text, "  %-*s  %s\n", width, file.path, file.role);
  }
  // As it was called, since it may not be on the PATH.
  const std::string program = ForShell(program_invocation_name);
  const std::string plugin = ForShell(folder / "plugin");
  return Cat(text, "Next:\n",                                                                  //
             "  ", program, " build ", ForShell(folder), " --out ", plugin, "\n",              //
             "  ", program, " run --local --plugin ", plugin, " ", op_type, " 'x=[1,2,3]'\n",  //
             "  ", program, " check ", plugin, "\n");
}

}  // namespace

absl::StatusOr<std::string> NewProject(const NewArguments& arguments) {
  OPSERVE_RETURN_IF_ERROR(CheckName(arguments.op_type));
  const fs::path folder = arguments.folder.value_or(arguments.op_type);
  OPSERVE_RETURN_IF_ERROR(CheckUnused(folder));
  const std::vector<ProjectFile> files = ProjectTemplate(arguments.op_type);
  OPSERVE_RETURN_IF_ERROR(Write(folder, files));
  return NextSteps(arguments.op_type, folder, files);
}

}  // namespace opserve::cli
