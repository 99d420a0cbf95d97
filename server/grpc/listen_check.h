#pragma once

#include <netdb.h>

#include <memory>

#include "absl/status/statusor.h"
#include "core/text/address.h"

namespace opserve {

// The first of the TCP addresses that a host's name has.
absl::StatusOr<std::shared_ptr<const addrinfo>> LookUp(const Address& address);

// Says why a server could not listen at `address`, if so. gRPC reports only that it failed, and
// would silently take over a Unix socket that another server is using.
absl::Status CheckCanListen(const Address& address);

}  // namespace opserve
