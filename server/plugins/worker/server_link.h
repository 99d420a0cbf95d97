// A worker's end of the channel. If the server has gone, these end the process.
#pragma once

#include "server/plugins/messages.h"

namespace opserve {

// Thread-safe.
void TellServer(const FromWorker& message);

// These two are for one thread at a time.
ToWorker HearServer();
std::vector<Descriptor> TakeServersDescriptors();

}  // namespace opserve
