#pragma once

#include <chrono>
#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace opserve {

// From each replica's address to the name that its certificate should have. The Python client
// has the same order.
using Endpoints = std::map<std::string, std::string>;

// Of a list with commas. A name that does not resolve stays, so that calling it tells why.
absl::StatusOr<Endpoints> EndpointsOf(const std::string& addresses);

// A name with addresses of both families has each server twice. Keeps those like `home`.
Endpoints OncePerServer(Endpoints endpoints, const std::string& home);

// These two are false unless it is certain. Silence is no proof.
bool NothingListensAt(const std::string& endpoint, std::chrono::seconds patience);
bool HasLeftItsName(const Endpoints::value_type& endpoint);

}  // namespace opserve
