#pragma once

namespace opserve {

// Each connection takes a file descriptor, so this allows as many as the system does.
void RaiseDescriptorLimit();

}  // namespace opserve
