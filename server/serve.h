#pragma once

#include "absl/status/status.h"
#include "server/options.h"

namespace opserve {

// Call first, before any thread starts, so that only Serve receives SIGINT, SIGTERM and SIGHUP.
void BlockSignals();

// Runs the server until SIGINT or SIGTERM, and then drains it. SIGHUP reloads what it serves.
// Fails if it cannot start.
absl::Status Serve(const ServerOptions& options);

}  // namespace opserve
