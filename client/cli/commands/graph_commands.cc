#include "client/cli/commands/graph_commands.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "client/cli/commands/resident_commands.h"
#include "client/cli/files.h"
#include "client/cli/output/graph_drawing.h"
#include "client/cli/output/json_output.h"
#include "client/cli/output/text_output.h"
#include "client/cli/words.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/engine/op_registry.h"
#include "server/model/import/graph_files.h"

namespace opserve::cli {
namespace {

struct ChosenGraph {
  GraphCall call;
  std::shared_ptr<const Graph> outline;
};

absl::StatusOr<ChosenGraph> Choose(const Backend& backend, const CommandLine& line) {
  const std::string& name_or_file = line.subject;
  if (IsGraphFileName(name_or_file)) {
    if (line.graph_version != 0) return InvalidArgument("a graph file has no versions");
    OPSERVE_ASSIGN_OR_RETURN(const GraphFile file,
                             ReadGraphFile(ExpandHome(name_or_file), HeapAllocator()));
    return ChosenGraph{{.graph = file.graph}, file.graph};
  }
  OPSERVE_ASSIGN_OR_RETURN(Graph graph, backend.DescribeGraph(name_or_file, line.graph_version));
  return ChosenGraph{{.graph_name = name_or_file, .graph_version = line.graph_version},
                     std::make_shared<const Graph>(std::move(graph))};
}

Inference InferenceOf(const Backend& backend, const ChosenGraph& chosen) {
  if (!chosen.outline->inputs.empty()) return {};  // Their dtypes are declared.
  const auto accepts = [&](const OpCall& trial) {
    GraphCall call = chosen.call;
    call.inputs = trial.inputs;
    return backend.InferGraph(std::move(call)).ok();
  };
  const auto is_built_in = [built_ins = BuiltInRegistry()](const GraphNode& node) {
    return built_ins.ok() && (*built_ins)->Contains(node.op_type);
  };
  return {accepts, std::ranges::all_of(chosen.outline->nodes, is_built_in)};
}

// Resident inputs are only described.
absl::StatusOr<ChosenGraph> ChooseWithInputs(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(ChosenGraph chosen, Choose(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const CallArguments arguments, WithResidentInputs(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, BuildCall(PrototypeOf(*chosen.outline, arguments,
                                                              line.command == Command::kRunGraph),
                                                  arguments, InferenceOf(backend, chosen)));
  chosen.call.inputs = std::move(call.inputs);
  return chosen;
}

std::string NodeTimesToText(const std::vector<NodeTime>& times) {
  std::string text;
  for (const NodeTime& time : times) {
    text += Cat("node ", Printable(time.name), ": from ", time.start_ns / 1000, " us, for ",
                time.compute_ns / 1000, " us\n");
  }
  return text;
}

}  // namespace

Prototype PrototypeOf(const Graph& graph, const CallArguments& arguments, bool runs) {
  const PortKind kind = runs ? PortKind::kRequired : PortKind::kOptional;
  Prototype prototype;
  for (const Tensor& input : graph.inputs)
    prototype.inputs.push_back({input.name, kind, {input.dtype}});
  for (const std::string& argument : arguments.inputs) {
    const std::string name(SplitAssignment(argument).name);
    if (graph.inputs.empty())
      prototype.inputs.push_back({name, PortKind::kOptional, DTypeSet::All()});
  }
  for (const std::string& output : graph.outputs)
    prototype.outputs.push_back({output, PortKind::kRequired, {}});
  return prototype;
}

absl::StatusOr<std::string> RunGraph(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(ChosenGraph chosen, ChooseWithInputs(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const OutputFiles files,
                           PlanOutputFiles(PrototypeOf(*chosen.outline, {}, /*runs=*/true), line));
  OPSERVE_RETURN_IF_ERROR(KeepInputsToSend(line.residency, chosen.call.inputs));
  chosen.call.time_nodes = line.time_nodes;
  OPSERVE_ASSIGN_OR_RETURN(const GraphResult result,
                           backend.RunGraph(std::move(chosen.call), line.residency));
  OPSERVE_RETURN_IF_ERROR(files.Save(result.outputs));
  if (files.UsesStandardOutput()) return "";
  if (line.json) return ResultToJson(result, files, result.node_times);
  return ResultToText(result, files) + NodeTimesToText(result.node_times);
}

absl::StatusOr<std::string> InferGraph(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(ChosenGraph chosen, ChooseWithInputs(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const GraphShapes shapes, backend.InferGraph(std::move(chosen.call)));
  return line.json ? InferredOutputsToJson(shapes.outputs) : HeadingsOf(shapes.outputs);
}

absl::StatusOr<std::string> Draw(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const ChosenGraph chosen, ChooseWithInputs(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const GraphShapes shapes, backend.InferGraph(chosen.call));
  return DrawGraph(*chosen.outline, chosen.call.inputs, shapes,
                   line.draws_dot ? DrawingSyntax::kDot : DrawingSyntax::kMermaid);
}

absl::StatusOr<std::string> ShowGraphs(const Backend& backend, const CommandLine& line) {
  if (line.subject.empty()) {
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<GraphSummary> graphs, backend.ListGraphs());
    OPSERVE_ASSIGN_OR_RETURN(const std::optional<ReloadOutcome> reload, backend.LastReload());
    return (line.json ? GraphsToJson : GraphsToText)(graphs, reload);
  }
  OPSERVE_ASSIGN_OR_RETURN(const ChosenGraph chosen, Choose(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const GraphShapes shapes, backend.InferGraph(chosen.call));
  return (line.json ? GraphToJson : GraphToText)(line.subject, *chosen.outline, shapes.outputs);
}

}  // namespace opserve::cli
