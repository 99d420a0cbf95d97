// The commands for graphs, each of which gives what it prints.
#pragma once

#include "client/cli/commands/command_line.h"

namespace opserve::cli {

// Lets a graph's arguments be read as an operator's are. Only a run needs all inputs.
Prototype PrototypeOf(const Graph& graph, const CallArguments& arguments, bool runs);

absl::StatusOr<std::string> RunGraph(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> InferGraph(const Backend& backend, const CommandLine& line);
absl::StatusOr<std::string> Draw(const Backend& backend, const CommandLine& line);
// Lists the graphs, or describes one.
absl::StatusOr<std::string> ShowGraphs(const Backend& backend, const CommandLine& line);

}  // namespace opserve::cli
