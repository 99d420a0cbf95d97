#include "client/cpp/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "client/cpp/endpoints.h"
#include "core/files/secret_files.h"
#include "core/status.h"
#include "core/text/address.h"

namespace opserve {
namespace {

grpc::ChannelArguments Arguments(const Address& address, const ClientOptions& options,
                                 Purpose purpose) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);  // A large model's description is one message.
  // A proxy would get the token, and its loopback is not ours.
  if (HasProxy() && ResolvesToThisMachine(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // gRPC resends an RPC that no server has seen, as when a connection ends of old age. That slows
  // every call, so it is only for those that the balancer may not repeat.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, purpose == Purpose::kResidentTensors ? 1 : 0);
  // Over all the addresses of a name. The defaults would take minutes to notice a replica return.
  arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // Or a new client would share the waits of one that could not reach a server.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A machine that dies closes no connection; without pings, a call to it would wait forever.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  if (options.tls && !options.tls->server_name.empty()) {
    arguments.SetSslTargetNameOverride(options.tls->server_name);
  }
  return arguments;
}

std::shared_ptr<grpc::ChannelCredentials> Credentials(const std::optional<ClientTls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({tls->authorities_pem, tls->key_pem, tls->certificate_pem});
}

}  // namespace

absl::StatusOr<Channel> OpenChannel(const std::string& address, const ClientOptions& options,
                                    Purpose purpose) {
  OPSERVE_ASSIGN_OR_RETURN(const Address parsed, ParseAddress(address));
  if (!options.token.empty() && !IsHeaderWord(options.token)) {
    return InvalidArgument("the token must be printable ASCII without spaces");
  }
  if (options.tls && options.tls->certificate_pem.empty() != options.tls->key_pem.empty()) {
    return InvalidArgument("a client certificate and its key must be given together");
  }
  // With the scheme, a host may be called "dns" or "ipv4".
  const std::string target = (parsed.is_unix() ? "" : "dns:///") + GrpcTarget(parsed);
  return Channel{address, options.token.empty() ? "" : "Bearer " + options.token,
                 std::make_unique<grpc::GenericStub>(grpc::CreateCustomChannel(
                     target, Credentials(options.tls), Arguments(parsed, options, purpose))),
                 purpose};
}

}  // namespace opserve
