#pragma once

#include "server/rpc/rpc_host.h"

namespace opserve {

// Logs a call: at debug level if it succeeded, as an error if we broke, else as information.
void LogCall(const CallRecord& record);

}  // namespace opserve
