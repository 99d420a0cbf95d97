#pragma once

#include "absl/status/status.h"
#include "core/text/address.h"

namespace opserve {

// Says why a server could not listen at `address`, if so. gRPC reports only that it failed, and
// would silently take over a Unix socket that another server is using.
absl::Status CheckCanListen(const Address& address);

}  // namespace opserve
