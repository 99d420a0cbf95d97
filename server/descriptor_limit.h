#pragma once

namespace opserve {

// Each connection takes a file descriptor, so this allows as many as the system does.
void RaiseDescriptorLimit();

// Has gRPC try again to accept the clients for which it had no descriptor. Call it now and then.
// REQUIRES: gRPC has not begun to close its listeners.
void RetryWaitingClients();

}  // namespace opserve
