#include "client/cli/commands.h"

#include <memory>
#include <utility>
#include <vector>

#include "client/cli/json_output.h"
#include "client/cli/output_files.h"
#include "client/cli/text_output.h"
#include "core/status.h"
#include "core/text.h"

namespace opserve::cli {
namespace {

using Printout = absl::StatusOr<std::string>;

// Starts a failure's message with the operator's name, as the engine does.
template <typename T>
absl::StatusOr<T> ForOperator(const Prototype& prototype, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return WithContext(prototype.op_type, result.status());
}

absl::Status CheckInputsHaveValues(const OpCall& call) {
  for (const Tensor& input : call.inputs) {
    if (input.data) continue;
    return InvalidArgument(call.op_type, ": input ", Quote(input.name), " is only described as ",
                           TypeAndShape(input), "; give it values, or use opserve infer");
  }
  return absl::OkStatus();
}

std::string ResultToText(const OpResult& result, const OutputFiles& files) {
  std::string text;
  for (const Tensor& output : result.outputs) {
    const std::string* const path = files.PathOf(output.name);
    text += path == nullptr ? TensorToText(output)
                            : Cat(Heading(output), " -> ", Printable(*path), "\n");
  }
  return text;
}

Printout Run(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.op_type));
  OPSERVE_ASSIGN_OR_RETURN(const OutputFiles files,
                           ForOperator(prototype, OutputFiles::Plan(prototype, line.output_files)));
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, ForOperator(prototype, BuildCall(prototype, line.call)));
  OPSERVE_RETURN_IF_ERROR(CheckInputsHaveValues(call));
  OPSERVE_ASSIGN_OR_RETURN(const OpResult result, backend.Run(std::move(call)));
  OPSERVE_RETURN_IF_ERROR(WithContext(prototype.op_type, files.Save(result.outputs)));
  if (files.UsesStandardOutput()) return "";
  return line.json ? ResultToJson(result, files) : ResultToText(result, files);
}

Printout Infer(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.op_type));
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, ForOperator(prototype, BuildCall(prototype, line.call)));
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, backend.Infer(std::move(call)));
  if (line.json) return InferredOutputsToJson(outputs);
  std::string text;
  for (const Tensor& output : outputs) text += Heading(output) + "\n";
  return text;
}

Printout ListOps(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<OpSummary> ops, backend.ListOps());
  return line.json ? OpsToJson(ops) : OpsToText(ops);
}

Printout Describe(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.op_type));
  return line.json ? PrototypeToJson(prototype) : PrototypeToText(prototype);
}

Printout CheckHealth(const Backend& backend, const CommandLine& line) {
  OPSERVE_RETURN_IF_ERROR(backend.CheckHealth());
  return line.json ? "{\"status\": \"SERVING\"}\n" : "SERVING\n";
}

Printout WithBackend(Printout (*command)(const Backend&, const CommandLine&),
                     const CommandLine& line) {
  const auto open = line.backend.local ? OpenLocalBackend : OpenRemoteBackend;
  OPSERVE_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, open(line.backend));
  return command(*backend, line);
}

}  // namespace

absl::StatusOr<std::string> Execute(const CommandLine& line) {
  switch (line.command) {
    case Command::kShowText:
    case Command::kCheck:
      break;
    case Command::kRun:
      return WithBackend(Run, line);
    case Command::kInfer:
      return WithBackend(Infer, line);
    case Command::kOps:
      return WithBackend(ListOps, line);
    case Command::kDescribe:
      return WithBackend(Describe, line);
    case Command::kHealth:
      return WithBackend(CheckHealth, line);
    case Command::kNew:
      return NewProject(line.new_project);
    case Command::kBuild:
      return BuildPlugin(line.build);
  }
  return line.text;
}

}  // namespace opserve::cli
