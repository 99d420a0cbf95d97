#include "client/cli/commands/bench_command.h"

#include <algorithm>
#include <functional>

#include "client/cli/commands/graph_commands.h"
#include "client/cli/commands/profile.h"
#include "client/cli/files.h"
#include "client/cli/input/generated_values.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/engine/cost.h"

namespace opserve::cli {
namespace {

using Steps = absl::StatusOr<std::vector<StepTime>>;
using TimedCall = std::function<Steps()>;

absl::StatusOr<TimedCall> GraphCallFor(const Backend& backend, const CommandLine& line) {
  if (!line.call.attrs.empty() || !line.call.declared_outputs.empty()) {
    return InvalidArgument("--attr and --declare are for operators, but ", Quote(line.subject),
                           " is a graph");
  }
  OPSERVE_ASSIGN_OR_RETURN(const Graph graph, backend.DescribeGraph(line.subject, 0));
  OPSERVE_ASSIGN_OR_RETURN(OpCall given,
                           BuildCall(PrototypeOf(graph, line.call, /*runs=*/false), line.call));
  GraphCall call = {.graph_name = line.subject, .inputs = std::move(given.inputs)};
  for (const Tensor& declared : graph.inputs) {
    if (std::ranges::count(call.inputs, declared.name, &Tensor::name) > 0) continue;
    call.inputs.push_back(declared);
  }
  OPSERVE_RETURN_IF_ERROR(GenerateValues(call.inputs));
  return [&backend, call] { return backend.ProfileGraph(call); };
}

// 0 for any call whose outputs are not plain to see.
double CountMultiplications(const Prototype& prototype, const OpCall& call,
                            std::vector<Tensor> outputs) {
  absl::StatusOr<BoundCall> bound = BindToPrototype(prototype, call, InputValues::kOptional);
  if (!bound.ok()) return 0;
  bound->outputs.tensors = std::move(outputs);
  return opserve::CountMultiplications(*bound);
}

absl::StatusOr<TimedCall> OpCallFor(const Backend& backend, const CommandLine& line) {
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, backend.Describe(line.subject));
  const auto accepts = [&](const OpCall& trial) { return backend.Infer(trial).ok(); };
  absl::StatusOr<OpCall> call = BuildCall(prototype, line.call, {.accepts = accepts});
  OPSERVE_RETURN_IF_ERROR(
      WithContext(prototype.op_type, call.ok() ? GenerateValues(call->inputs) : call.status()));
  OPSERVE_ASSIGN_OR_RETURN(OpResult first, backend.Run(*call, {}));
  // A plugin's operator may have any name.
  const double multiplications =
      line.backend.plugins.empty()
          ? CountMultiplications(prototype, *call, std::move(first.outputs))
          : 0;
  return [&backend, call = *std::move(call), multiplications]() -> Steps {
    OPSERVE_ASSIGN_OR_RETURN(const OpResult result, backend.Run(call, {}));
    return std::vector<StepTime>{{call.op_type, call.op_type, result.stats.queue_ns,
                                  result.stats.compute_ns, multiplications}};
  };
}

absl::StatusOr<Profile> Measure(const TimedCall& call, std::chrono::milliseconds time) {
  constexpr size_t kFewestCalls = 3;
  constexpr size_t kMostCalls = 1'000'000;
  Profile profile;
  const Clock::time_point start = Clock::now();
  OPSERVE_RETURN_IF_ERROR(call().status());
  const Clock::time_point warm = Clock::now();
  profile.first_call_ns = std::chrono::nanoseconds(warm - start).count();
  for (size_t calls = 0; calls < kFewestCalls || (Clock::now() - warm < time && calls < kMostCalls);
       ++calls) {
    const Clock::time_point began = Clock::now();
    OPSERVE_ASSIGN_OR_RETURN(std::vector<StepTime> steps, call());
    profile.Add(std::chrono::nanoseconds(Clock::now() - began).count(), std::move(steps));
  }
  return profile;
}

}  // namespace

absl::StatusOr<std::string> Bench(const Backend& backend, const CommandLine& line) {
  const std::string trace_path = ExpandHome(line.trace_file.value_or(""));
  const auto about_trace = [&](const absl::Status& status) {
    return WithContext(Cat("cannot write ", Printable(trace_path)), status);
  };
  if (line.trace_file) OPSERVE_RETURN_IF_ERROR(about_trace(CheckWritable(trace_path)));
  const bool is_graph = backend.DescribeGraph(line.subject, 0).ok() ||
                        (line.backend.graph_folder && !backend.Describe(line.subject).ok());
  if (!is_graph && Exists(ExpandHome(line.subject)) && !backend.Describe(line.subject).ok()) {
    return InvalidArgument(Quote(line.subject), " is no operator, and is not named like a model ",
                           "(.onnx) or a graph file");
  }
  OPSERVE_ASSIGN_OR_RETURN(const TimedCall call,
                           (is_graph ? GraphCallFor : OpCallFor)(backend, line));
  OPSERVE_ASSIGN_OR_RETURN(const Profile profile, Measure(call, line.bench_time));
  if (line.trace_file) {
    StagedFile file(trace_path);
    OPSERVE_RETURN_IF_ERROR(about_trace(file.Write({}, profile.ToTrace())));
    OPSERVE_RETURN_IF_ERROR(about_trace(file.Commit()));
    if (IsStandardOutput(trace_path)) return "";
  }
  return line.json ? profile.ToJson() : profile.ToText();
}

}  // namespace opserve::cli
