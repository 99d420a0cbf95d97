#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "opserve/client.h"

namespace opserve {

enum class Purpose { kAnyCall, kResidentTensors };

// The way to the servers at one address, and what every RPC to them carries.
struct Channel {
  std::string address;
  std::string authorization;  // Empty for none.
  std::unique_ptr<grpc::GenericStub> stub;
  Purpose purpose = Purpose::kAnyCall;
};

absl::StatusOr<Channel> OpenChannel(const std::string& address, const ClientOptions& options,
                                    Purpose purpose);

}  // namespace opserve
