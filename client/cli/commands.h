#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/command_line.h"

namespace opserve::cli {

// Does what `line` asks, and returns the text for standard output.
absl::StatusOr<std::string> Execute(const CommandLine& line);

}  // namespace opserve::cli
