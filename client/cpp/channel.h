#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "opserve/client.h"

namespace opserve {

// The way to the servers at one address, and what every RPC to them carries.
struct Channel {
  std::string address;
  std::string authorization;  // Empty for none.
  std::unique_ptr<grpc::GenericStub> stub;
};

// Whether gRPC itself sends an RPC again that no server has seen, as when a connection ends of old
// age. That slows every call, so it is only for those that we may not repeat.
enum class Resending { kOff, kOn };

absl::StatusOr<Channel> OpenChannel(const std::string& address, const ClientOptions& options,
                                    Resending resending);

}  // namespace opserve
