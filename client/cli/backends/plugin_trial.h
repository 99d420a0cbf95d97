#pragma once

#include <string>

#include "absl/status/status.h"

namespace opserve::cli {

// Loads a plugin in a worker, as a server would, and prints a server's warnings on standard error.
// Fails if no server could load it.
absl::Status TryPlugin(const std::string& folder);

}  // namespace opserve::cli
