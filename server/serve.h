#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace opserve {

// Call first, before any thread starts, so that only Serve receives SIGINT and SIGTERM.
void BlockStopSignals();

// Runs the server until one of those signals, and then drains it. Fails if it cannot start.
absl::Status Serve(const ServerOptions& options);

}  // namespace opserve
