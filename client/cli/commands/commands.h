#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/commands/command_line.h"

namespace opserve::cli {

// Does what `line` asks, and returns the text for standard output. `check` is not run here: it
// prints as it goes, and has exit codes of its own.
absl::StatusOr<std::string> Execute(const CommandLine& line);

}  // namespace opserve::cli
