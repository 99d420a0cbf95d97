#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/backend.h"
#include "client/cli/call_builder.h"

namespace opserve::cli {

enum class Command { kShowText, kRun, kInfer, kOps, kDescribe, kHealth };

struct CommandLine {
  Command command = Command::kShowText;
  std::string text;  // For kShowText: the help or the version.
  BackendOptions backend;
  bool json = false;
  std::string op_type;
  CallArguments call;
  std::vector<std::string> output_files;
};

// Reads the arguments that follow the program's name, and OPSERVE_SERVER.
absl::StatusOr<CommandLine> ParseCommandLine(std::span<const char* const> arguments);

}  // namespace opserve::cli
