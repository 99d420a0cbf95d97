#include "client/cli/output/output_files.h"

#include <algorithm>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "client/cli/files.h"
#include "client/cli/output/json_output.h"
#include "client/cli/words.h"
#include "core/files/npy.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

std::string OutputNames(const Prototype& prototype) {
  return absl::StrJoin(prototype.outputs, ", ", [](std::string* out, const Port& port) {
    const std::string name = Printable(port.name);
    *out += port.kind == PortKind::kDynamic ? Cat(name, "0, ", name, "1...") : name;
  });
}

absl::StatusOr<std::string> ResolveName(const Prototype& prototype, std::string_view name) {
  const std::vector<Port>& ports = prototype.outputs;
  if (name.empty()) {
    if (ports.size() == 1 && ports[0].kind != PortKind::kDynamic) return ports[0].name;
    return InvalidArgument("--out needs NAME=PATH, as the outputs are ", OutputNames(prototype));
  }
  if (std::ranges::any_of(ports, [&](const Port& port) { return HasTensorNamed(port, name); })) {
    return std::string(name);
  }
  return InvalidArgument("--out names ", Quote(name), ", but the outputs are ",
                         OutputNames(prototype));
}

absl::Status CheckDestination(const std::string& path) {
  OPSERVE_RETURN_IF_ERROR(CheckWritable(path));
  if (KindOfFile(path) != FileKind::kUnknown || IsStream(path)) return absl::OkStatus();
  return InvalidArgument("the name must end in .npy, .bin or .json");
}

absl::Status Encode(const Tensor& tensor, FileKind kind, StagedFile& file) {
  if (kind == FileKind::kJson) return file.Write("", TensorToJson(tensor));
  if (kind == FileKind::kRaw) return file.Write("", AsText(tensor.data));
  const absl::StatusOr<std::string> header = NpyHeader(tensor.dtype, tensor.shape, tensor.format);
  if (!header.ok()) return InvalidArgument(header.status().message(), "; use .bin or .json");
  return file.Write(*header, AsText(tensor.data));
}

absl::Status WhileWriting(const std::string& path, const absl::Status& status) {
  return WithContext(Cat("cannot write ", Printable(path)), status);
}

}  // namespace

absl::StatusOr<OutputFiles> OutputFiles::Plan(const Prototype& prototype,
                                              std::span<const std::string> arguments) {
  OutputFiles files;
  for (const std::string& argument : arguments) {
    OPSERVE_RETURN_IF_ERROR(files.Add(prototype, argument));
  }
  return files;
}

absl::Status OutputFiles::Add(const Prototype& prototype, std::string_view argument) {
  const Assignment assignment = SplitAssignment(argument, prototype.outputs);
  OPSERVE_ASSIGN_OR_RETURN(const std::string name, ResolveName(prototype, assignment.name));
  const std::string path = ExpandHome(assignment.value);
  if (path.empty()) return InvalidArgument("--out gives no path for ", Quote(name));
  OPSERVE_RETURN_IF_ERROR(WhileWriting(path, CheckDestination(path)));
  for (const auto& [other_name, other_path] : path_by_name_) {
    if (other_name == name) return InvalidArgument("--out names ", Quote(name), " twice");
    if (!IsStream(path) && Resolve(other_path) == Resolve(path)) {
      return InvalidArgument("--out sends both ", Quote(other_name), " and ", Quote(name), " to ",
                             Printable(path));
    }
  }
  path_by_name_.emplace(name, path);
  return absl::OkStatus();
}

const std::string* OutputFiles::PathOf(std::string_view output_name) const {
  const auto found = path_by_name_.find(output_name);
  return found == path_by_name_.end() ? nullptr : &found->second;
}

bool OutputFiles::UsesStandardOutput() const {
  return std::ranges::any_of(path_by_name_,
                             [](const auto& entry) { return IsStandardOutput(entry.second); });
}

absl::Status OutputFiles::Save(std::span<const Tensor> outputs) const {
  for (const auto& [name, path] : path_by_name_) {
    if (std::ranges::find(outputs, name, &Tensor::name) == outputs.end()) {
      return InvalidArgument("--out names ", Quote(name), ", but this call has no such output");
    }
  }
  std::deque<StagedFile> staged;
  for (const Tensor& output : outputs) {
    const std::string* const path = PathOf(output.name);
    if (path == nullptr) continue;
    StagedFile& file = staged.emplace_back(*path);
    OPSERVE_RETURN_IF_ERROR(WhileWriting(*path, Encode(output, KindOfFile(*path), file)));
  }
  for (StagedFile& file : staged) OPSERVE_RETURN_IF_ERROR(WhileWriting(file.path(), file.Commit()));
  return absl::OkStatus();
}

}  // namespace opserve::cli
