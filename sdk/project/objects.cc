#include "sdk/project/objects.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/cli/words.h"
#include "core/status.h"
#include "core/text/text.h"
#include "sdk/project/op_choice.h"

namespace opserve::cli {
namespace {

namespace fs = std::filesystem;

void PassOn(const std::string& output) { std::fwrite(output.data(), 1, output.size(), stderr); }

std::vector<std::string> LinesOf(const std::string& output) {
  return absl::StrSplit(output, '\n', absl::SkipEmpty());
}

std::string FirstError(const std::string& output) {
  const std::vector<std::string> lines = LinesOf(output);
  const auto found = std::ranges::find_if(
      lines, [](const std::string& line) { return absl::StrContains(line, "error: "); });
  return found != lines.end() ? *found : lines.empty() ? "the compiler failed" : lines.front();
}

// What a linker's line says against the object that it names first: there, or on the next line.
std::optional<std::string> ComplaintIn(std::span<const std::string> lines) {
  const std::string& text = lines[0].ends_with(':') && lines.size() > 1 ? lines[1] : lines[0];
  for (const char* const start : {"undefined reference", "multiple definition"}) {
    if (const size_t at = text.find(start); at != std::string::npos) {
      return text.substr(at, text.find("; ", at) - at);
    }
  }
  return std::nullopt;
}

}  // namespace

absl::Status Objects::MakeLibrary(const fs::path& library) {
  std::vector<fs::path> sources;
  for (const SourceFile& source : tree_.sources) {
    if (!IsForOtherOps(source, arguments_.ops)) sources.push_back(source.path);
  }
  for_other_ops_ = tree_.sources.size() - sources.size();
  OPSERVE_RETURN_IF_ERROR(Compile(sources, /*are_headers=*/false));
  OPSERVE_RETURN_IF_ERROR(
      Compile({arguments_.prototype_headers.begin(), arguments_.prototype_headers.end()},
              /*are_headers=*/true));
  for (bool is_linked = false; !is_linked;) {
    OPSERVE_RETURN_IF_ERROR(CompileUnincludedPrototypes());
    OPSERVE_ASSIGN_OR_RETURN(is_linked, Link(library));
  }
  return absl::OkStatus();
}

absl::Status Objects::Compile(const std::vector<fs::path>& files, bool are_headers) {
  std::vector<Job> jobs;
  std::vector<Object> made;
  for (const fs::path& file : files) {
    // Numbered, since a prototype and its kernel often have the same name.
    constexpr size_t kMaxStem = 100;
    if (!tried_.insert(file).second) continue;
    const fs::path object =
        scratch_ / Cat(tried_.size(), "-", file.stem().string().substr(0, kMaxStem), ".o");
    made.push_back({file, object});
    jobs.push_back({are_headers ? compiler_.CompileHeader(file, object)
                                : compiler_.CompileSource(file, object),
                    Cat("cannot compile ", file.string())});
  }
  OPSERVE_RETURN_IF_ERROR(
      runner_.Run(jobs, [&](size_t job, const absl::Status& end, const std::string& printed) {
        const std::string output = view_.WithOriginalPaths(printed);
        if (end.ok() || !arguments_.keeps_going) {
          PassOn(output);
          return end;
        }
        LeaveOut(made[job].source, FirstError(output));
        made[job].path.clear();
        return absl::OkStatus();
      }));
  std::ranges::copy_if(made, std::back_inserter(objects_),
                       [](const Object& object) { return !object.path.empty(); });
  return absl::OkStatus();
}

// REG_OP registers only where it is compiled, and a prototype needs no source of its own.
absl::Status Objects::CompileUnincludedPrototypes() {
  std::set<fs::path> included;
  for (const Object& object : objects_) {
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<fs::path> files, FilesCompiledInto(object.path));
    included.insert(files.begin(), files.end());
  }
  std::vector<fs::path> headers;
  for (const SourceFile& header : tree_.headers) {
    if (header.registrations.prototypes.empty() || IsForOtherOps(header, arguments_.ops)) continue;
    if (std::error_code error; !included.contains(fs::canonical(header.path, error))) {
      headers.push_back(header.path);
    }
  }
  return Compile(headers, /*are_headers=*/true);
}

absl::StatusOr<bool> Objects::Link(const fs::path& library) {
  if (objects_.empty() && !left_out_.empty()) {
    return InvalidArgument("no file compiles and links; the first: ", *left_out_.begin());
  }
  std::vector<fs::path> paths(objects_.size());
  std::ranges::transform(objects_, paths.begin(), &Object::path);
  Job job = {compiler_.Link(paths, library),
             "cannot link the plugin; for an undefined reference, add the source that defines "
             "it, or name its library in LDFLAGS"};
  if (for_other_ops_ > 0)
    job.failure += Cat(" (--op left out ", Counted(for_other_ops_, "source"), ")");
  // The linker's words are read.
  if (arguments_.keeps_going) job.command.insert(job.command.begin(), {"env", "LC_ALL=C"});
  bool is_linked = false;
  OPSERVE_RETURN_IF_ERROR(runner_.Run(
      {&job, 1}, [&](size_t /*job*/, const absl::Status& end, const std::string& output) {
        is_linked = end.ok();
        if (!is_linked && arguments_.keeps_going && LeaveOutBlamed(output)) return absl::OkStatus();
        PassOn(output);
        return end;
      }));
  return is_linked;
}

bool Objects::LeaveOutBlamed(const std::string& linker_output) {
  const size_t count_before = objects_.size();
  const std::vector<std::string> lines = LinesOf(linker_output);
  for (size_t i = 0; i < lines.size(); ++i) {
    // Of two definitions, the first stays.
    const std::string line = lines[i].substr(0, lines[i].find("multiple definition"));
    const auto blamed = std::ranges::find_if(objects_, [&](const Object& object) {
      return absl::StrContains(line, object.path.native());
    });
    const std::optional<std::string> complaint = ComplaintIn(std::span(lines).subspan(i));
    if (blamed == objects_.end() || !complaint) continue;
    LeaveOut(blamed->source, *complaint);
    objects_.erase(blamed);
  }
  return objects_.size() < count_before;
}

void Objects::LeaveOut(const fs::path& source, std::string_view cause) {
  constexpr size_t kLongestLine = 400;
  const std::string& name = source.native();
  left_out_.insert(Printable(
      cause.starts_with(name + ":") ? std::string(cause) : Cat(name, ": ", cause), kLongestLine));
}

}  // namespace opserve::cli
