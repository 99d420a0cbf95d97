#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opserve {

inline constexpr char kDefaultAddress[] = "127.0.0.1:50051";

// Where a server listens.
struct Address {
  std::string host;  // A name or an IP address, without brackets. Empty for a Unix socket.
  uint16_t port = 0;
  std::string unix_path;

  bool is_unix() const { return !unix_path.empty(); }
  // Whether only this machine can reach it. Of names, only "localhost" is taken on trust.
  bool IsLocal() const;
  // Whether a connection to it stays on this machine: it is local in any spelling, or a wildcard.
  bool LeadsToThisMachine() const;
  std::string ToString() const;
};

// The address as gRPC reads it, to listen on or to dial: a URI, in which `%` and `#` have meanings.
std::string GrpcTarget(const Address& address);

// Reads HOST:PORT, [IPV6]:PORT or unix:PATH. Fails with InvalidArgument.
absl::StatusOr<Address> ParseAddress(std::string_view text);

}  // namespace opserve
