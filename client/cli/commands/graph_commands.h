// The commands for graphs. Each gives what it prints.
#pragma once

#include "client/cli/commands/command_line.h"

namespace opserve::cli {

absl::StatusOr<std::string> RunGraph(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> InferGraph(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> Draw(const Backend& backend, const CommandLine& line);
// Lists the graphs, or describes one.
absl::StatusOr<std::string> ShowGraphs(const Backend& backend, const CommandLine& line);

}  // namespace opserve::cli
