#include "client/cli/commands/commands.h"

#include <memory>
#include <utility>
#include <vector>

#include "client/cli/backends/plugin_trial.h"
#include "client/cli/commands/bench_command.h"
#include "client/cli/commands/graph_commands.h"
#include "client/cli/commands/resident_commands.h"
#include "client/cli/files.h"
#include "client/cli/output/json_output.h"
#include "client/cli/output/output_files.h"
#include "client/cli/output/text_output.h"
#include "core/status.h"
#include "server/model/import/graph_files.h"
#include "server/model/import/onnx/survey.h"

namespace opserve::cli {
namespace {

using Printout = absl::StatusOr<std::string>;

// Starts a failure's message with the operator's name, as the engine does.
template <typename T>
absl::StatusOr<T> ForOperator(const Prototype& prototype, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return WithContext(prototype.op_type, result.status());
}

absl::StatusOr<OpCall> CallOf(const Backend& backend, const Prototype& prototype,
                              const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const CallArguments arguments, WithResidentInputs(backend, line));
  const auto accepts = [&](const OpCall& trial) { return backend.Infer(trial).ok(); };
  return ForOperator(prototype, BuildCall(prototype, arguments, {.accepts = accepts}));
}

Printout Run(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.subject));
  OPSERVE_ASSIGN_OR_RETURN(const OutputFiles files,
                           ForOperator(prototype, PlanOutputFiles(prototype, line)));
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, CallOf(backend, prototype, line));
  OPSERVE_RETURN_IF_ERROR(
      WithContext(prototype.op_type, KeepInputsToSend(line.residency, call.inputs)));
  OPSERVE_ASSIGN_OR_RETURN(const OpResult result, backend.Run(std::move(call), line.residency));
  OPSERVE_RETURN_IF_ERROR(WithContext(prototype.op_type, files.Save(result.outputs)));
  if (files.UsesStandardOutput()) return "";
  return line.json ? ResultToJson(result, files) : ResultToText(result, files);
}

Printout Infer(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.subject));
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, CallOf(backend, prototype, line));
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, backend.Infer(std::move(call)));
  return line.json ? InferredOutputsToJson(outputs) : HeadingsOf(outputs);
}

Printout ListOps(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const std::vector<OpSummary> ops, backend.ListOps());
  return line.json ? OpsToJson(ops) : OpsToText(ops);
}

Printout ListOnnxOps(const CommandLine& line) {
  const std::vector<OpSummary> ops = onnx::SupportedOperators();
  return line.json ? OpsToJson(ops) : OpsToText(ops);
}

Printout Describe(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.subject));
  return line.json ? PrototypeToJson(prototype) : PrototypeToText(prototype);
}

Printout CheckHealth(const Backend& backend, const CommandLine& line) {
  OPSERVE_RETURN_IF_ERROR(backend.CheckHealth());
  return line.json ? HealthToJson() : "SERVING\n";
}

Printout WithBackend(Printout (*command)(const Backend&, const CommandLine&),
                     const CommandLine& line) {
  const auto open = line.backend.local ? OpenLocalBackend : OpenRemoteBackend;
  OPSERVE_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, open(line.backend));
  return command(*backend, line);
}

// A model's file is loaded by the backend, under its path as its name.
Printout WithGraph(Printout (*command)(const Backend&, const CommandLine&), CommandLine line) {
  // As a server loads it, with its weights packed.
  const bool is_timed_graph = line.command == Command::kBench && IsGraphFileName(line.subject);
  if (is_timed_graph || (IsOnnxFileName(line.subject) && line.backend.local)) {
    line.backend.model_file = {line.subject, ExpandHome(line.subject)};
  } else if (IsOnnxFileName(line.subject) && Exists(ExpandHome(line.subject))) {
    return InvalidArgument(
        "a model is not sent to a server; add --local, or start the server with "
        "--model and give the model's name");
  }
  return WithBackend(command, line);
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
      return line.lists_onnx ? ListOnnxOps(line) : WithBackend(ListOps, line);
    case Command::kDescribe:
      return WithBackend(Describe, line);
    case Command::kHealth:
      return WithBackend(CheckHealth, line);
    case Command::kRunGraph:
      return WithGraph(RunGraph, line);
    case Command::kInferGraph:
      return WithGraph(InferGraph, line);
    case Command::kDraw:
      return WithGraph(Draw, line);
    case Command::kGraphs:
      return WithGraph(ShowGraphs, line);
    case Command::kBench:
      return WithGraph(Bench, line);
    case Command::kPut:
      return WithBackend(PutTensor, line);
    case Command::kGet:
      return WithBackend(GetTensor, line);
    case Command::kTensors:
      return WithBackend(ListTensors, line);
    case Command::kDelete:
      return WithBackend(DeleteTensor, line);
    case Command::kNew:
      return NewProject(line.new_project);
    case Command::kBuild:
      return BuildPlugin(line.build, TryPlugin);
  }
  return line.text;
}

}  // namespace opserve::cli
