#pragma once

#include "client/cli/commands/command_line.h"

namespace opserve::cli {

// Times calls of an operator or a named graph, and gives what it prints.
absl::StatusOr<std::string> Bench(const Backend& backend, const CommandLine& line);

}  // namespace opserve::cli
