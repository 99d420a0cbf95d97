#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/backends/backend.h"
#include "client/cli/input/call_builder.h"
#include "sdk/check/check_arguments.h"
#include "sdk/project/build_plugin.h"
#include "sdk/project/new_project.h"

namespace opserve::cli {

enum class Command {
  kShowText,
  kRun,
  kInfer,
  kOps,
  kDescribe,
  kHealth,
  kRunGraph,
  kInferGraph,
  kDraw,
  kGraphs,
  kBench,
  kPut,
  kGet,
  kTensors,
  kDelete,
  kNew,
  kBuild,
  kCheck
};

struct CommandLine {
  Command command = Command::kShowText;
  std::string text;  // For kShowText: the help or the version.
  BackendOptions backend;
  bool json = false;
  std::string subject;  // The operator, graph or resident tensor.
  CallArguments call;
  std::vector<std::string> output_files;
  Residency residency;
  bool time_nodes = false;
  int64_t graph_version = 0;
  bool appends_rows = false;
  std::optional<int64_t> first_row;
  bool draws_dot = false;
  bool lists_onnx = false;
  std::chrono::milliseconds bench_time{2000};
  std::optional<std::string> trace_file;
  NewArguments new_project;
  BuildArguments build;
  CheckArguments check;
};

// Reads the arguments that follow the program's name, and OPSERVE_SERVER.
absl::StatusOr<CommandLine> ParseCommandLine(std::span<const char* const> arguments);

}  // namespace opserve::cli
