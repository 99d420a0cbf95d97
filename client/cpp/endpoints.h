#pragma once

#include <chrono>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/text/address.h"

namespace opserve {

// From each replica's address to the name that its certificate should have. The Python client
// has the same order.
using Endpoints = std::map<std::string, std::string>;

// Reads a list with commas.
absl::StatusOr<std::vector<Address>> ParseAddresses(const std::string& list);

// A name that does not resolve stays, so that calling it tells why.
Endpoints EndpointsOf(const std::vector<Address>& addresses);

// On a thread of its own, since DNS has no deadline. A name that does not resolve keeps the
// endpoints that it had `before`, unless it is certain to have none.
std::future<Endpoints> LookUpAgain(std::vector<Address> addresses, Endpoints before);

// A name with addresses of both families has each server twice. Keeps those like `home`.
Endpoints OncePerServer(Endpoints endpoints, const std::string& home);

// False unless it is certain. Silence is no proof.
bool NothingListensAt(const std::string& endpoint, std::chrono::milliseconds patience);

// Whether gRPC finds an HTTP proxy in the environment.
bool HasProxy();

// Whether each address that it resolves to, within a second, leads to this machine.
bool ResolvesToThisMachine(const Address& address);

}  // namespace opserve
