#pragma once

#include "core/exec/child_process.h"
#include "server/plugins/options.h"
#include "server/plugins/plugin_folder.h"

namespace opserve {

// The arguments and the environment with which a worker for this plugin starts.
ChildProcess::Command WorkerCommand(const PluginFolder& plugin, const PluginOptions& options);

}  // namespace opserve
