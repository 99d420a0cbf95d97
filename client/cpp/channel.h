#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <string>

#include "absl/status/statusor.h"
#include "opserve/client.h"

namespace opserve {

// The way to a server, and what every RPC to it carries.
struct Channel {
  std::string address;
  std::unique_ptr<grpc::GenericStub> stub;
};

absl::StatusOr<Channel> OpenChannel(const std::string& address, const ClientOptions& options);

}  // namespace opserve
