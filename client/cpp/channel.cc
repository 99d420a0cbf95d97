#include "client/cpp/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "core/address.h"
#include "core/status.h"

namespace opserve {

absl::StatusOr<Channel> OpenChannel(const std::string& address, const ClientOptions& /*options*/) {
  OPSERVE_RETURN_IF_ERROR(ParseAddress(address).status());
  grpc::ChannelArguments arguments;
  // gRPC's own retries keep a copy of each request, and cannot know if a result is half read.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return Channel{address, std::make_unique<grpc::GenericStub>(grpc::CreateCustomChannel(
                              address, grpc::InsecureChannelCredentials(), arguments))};
}

}  // namespace opserve
