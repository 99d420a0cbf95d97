#pragma once

#include "core/exec/child_process.h"
#include "server/plugins/folder/plugin_folder.h"
#include "server/plugins/options.h"

namespace opserve {

// The arguments and the environment with which a worker for this plugin starts.
ChildProcess::Command WorkerCommand(const PluginFolder& plugin, const PluginOptions& options);

}  // namespace opserve
