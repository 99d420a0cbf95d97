// What the commands that run operators without a server have in common.
#pragma once

#include "client/cli/backends/backend.h"
#include "server/plugins/options.h"

namespace opserve::cli {

// With --verbose, makes operators in this process log to standard error.
void ShowOpLogsIfAsked(const BackendOptions& options);

size_t LocalMemoryLimit();

// Workers log to standard error: their errors and backtraces, or with --verbose everything.
PluginOptions LocalPluginOptions(const BackendOptions& options);

}  // namespace opserve::cli
