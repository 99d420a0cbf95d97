#include "client/cli/commands/resident_commands.h"

#include <algorithm>
#include <utility>

#include "client/cli/output/json_output.h"
#include "client/cli/output/progress_line.h"
#include "client/cli/output/text_output.h"
#include "core/status.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve::cli {
namespace {

CallOptions OptionsOf(const CommandLine& line, ProgressLine* progress = nullptr) {
  CallOptions options = {.timeout = line.backend.timeout};
  if (progress != nullptr)
    options.on_progress = [progress](const Progress& now) { progress->Show(now); };
  return options;
}

}  // namespace

absl::StatusOr<std::string> PutTensor(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Replica replica, backend.Pin());
  Prototype prototype;
  prototype.inputs = {{line.subject, PortKind::kRequired, DTypeSet::All()}};
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, BuildCall(prototype, line.call));
  OPSERVE_RETURN_IF_ERROR(KeepInputsToSend({}, call.inputs));
  const Tensor& tensor = call.inputs.front();
  ProgressLine progress;
  const CallOptions options = OptionsOf(line, &progress);
  ResidentTensor put = {tensor, tensor.data.size(), line.residency.keep.expires_in};
  put.description.data = {};
  if (line.appends_rows || line.first_row) {
    OPSERVE_ASSIGN_OR_RETURN(put, replica.PutRows(tensor, line.first_row, options));
  } else {
    OPSERVE_RETURN_IF_ERROR(replica.Put(tensor, put.expires_in, options));
  }
  return line.json ? ResidentsToJson({&put, 1}) : ResidentsToText({&put, 1});
}

absl::StatusOr<std::string> GetTensor(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Replica replica, backend.Pin());
  Prototype prototype;
  prototype.outputs = {{line.subject, PortKind::kRequired, {}}};
  OPSERVE_ASSIGN_OR_RETURN(const OutputFiles files,
                           OutputFiles::Plan(prototype, line.output_files));
  ProgressLine progress;
  OPSERVE_ASSIGN_OR_RETURN(const Tensor tensor,
                           replica.Get(line.subject, OptionsOf(line, &progress)));
  const OpResult result = {{tensor}, {}};
  OPSERVE_RETURN_IF_ERROR(files.Save(result.outputs));
  if (files.UsesStandardOutput()) return "";
  return line.json ? ResultToJson(result, files) : ResultToText(result, files);
}

absl::StatusOr<std::string> ListTensors(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Replica replica, backend.Pin());
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<ResidentTensor> tensors,
                           replica.ListTensors(OptionsOf(line)));
  return line.json ? ResidentsToJson(tensors) : ResidentsToText(tensors);
}

absl::StatusOr<std::string> DeleteTensor(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Replica replica, backend.Pin());
  OPSERVE_RETURN_IF_ERROR(replica.Delete(line.subject, OptionsOf(line)));
  return line.json ? "{}\n" : "";
}

absl::StatusOr<CallArguments> WithResidentInputs(const Backend& backend, const CommandLine& line) {
  CallArguments arguments = line.call;
  if (line.residency.inputs.empty()) return arguments;
  OPSERVE_ASSIGN_OR_RETURN(const Replica replica, backend.Pin());
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<ResidentTensor> tensors,
                           replica.ListTensors(OptionsOf(line)));
  for (const auto& entry : line.residency.inputs) {
    const auto found = std::ranges::find_if(
        tensors, [&](const ResidentTensor& each) { return each.description.name == entry.second; });
    if (found == tensors.end()) {
      return absl::FailedPreconditionError(
          Cat(replica.address(), " has no resident tensor ", Quote(entry.second)));
    }
    arguments.inputs.push_back(Cat(entry.first, "=", TypeAndShape(found->description)));
    // A run finds the format in the server; inference has only this description.
    if (line.command != Command::kRun && line.command != Command::kRunGraph) {
      arguments.formats.insert(arguments.formats.begin(),
                               Cat(entry.first, "=", FormatName(found->description.format)));
    }
  }
  return arguments;
}

absl::Status KeepInputsToSend(const Residency& residency, std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    if (residency.inputs.contains(input.name)) {
      if (input.format == Format::kNd) continue;
      return InvalidArgument("input ", Quote(input.name),
                             " is resident; give --format to `opserve put`");
    }
    if (input.data) continue;
    return InvalidArgument("input ", Quote(input.name), " is only described as ",
                           TypeAndShape(input), "; give it values, or use opserve infer");
  }
  std::erase_if(inputs, [&](const Tensor& input) { return residency.inputs.contains(input.name); });
  return absl::OkStatus();
}

absl::StatusOr<OutputFiles> PlanOutputFiles(const Prototype& prototype, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(OutputFiles files, OutputFiles::Plan(prototype, line.output_files));
  for (const auto& [output, name] : line.residency.keep.names) {
    if (files.PathOf(output) == nullptr) continue;
    return InvalidArgument("--keep and --out both name ", Quote(output),
                           "; a kept output is not sent");
  }
  return files;
}

}  // namespace opserve::cli
