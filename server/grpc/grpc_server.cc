#include "server/grpc/grpc_server.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <climits>

#include "core/status.h"
#include "server/grpc/call_queue.h"
#include "server/grpc/listen_check.h"

namespace opserve {
namespace {

int Milliseconds(Clock::duration duration) {
  return static_cast<int>(std::min<int64_t>(duration / std::chrono::milliseconds(1), INT_MAX / 2));
}

void Configure(const GrpcOptions& options, const RpcLimits& limits, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_message_bytes));
  // On by default, which lets a second server share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // gRPC inflates a whole message before it checks the size, so 1 MB could take 1 GB.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);

  // Calls in flight go on; the client resolves the name again, and so finds new replicas.
  if (options.max_connection_age > Clock::duration::zero()) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               Milliseconds(options.max_connection_age));
  }

  // Only closing its connection frees what was already on the way to a client that has vanished.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, Milliseconds(limits.io_timeout));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, Milliseconds(limits.io_timeout));
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
}

std::shared_ptr<grpc::ServerCredentials> Credentials(const TlsOptions& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  // A client certificate is asked for but not required here, since health checks need none.
  grpc::SslServerCredentialsOptions options(tls.client_ca.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

struct GrpcServer::Parts {
  grpc::AsyncGenericService grpc_service;
  std::vector<std::unique_ptr<CallQueue>> queues;
  std::unique_ptr<grpc::Server> server;
  std::future<void> shutdown;
};

GrpcServer::GrpcServer() : parts_(std::make_unique<Parts>()) {}

GrpcServer::~GrpcServer() = default;

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const GrpcOptions& options,
                                                              RpcHost& host) {
  std::unique_ptr<GrpcServer> self(new GrpcServer());
  Parts& parts = *self->parts_;
  grpc::ServerBuilder builder;
  Configure(options, host.limits, builder);
  builder.RegisterAsyncGenericService(&parts.grpc_service);

  std::vector<int> ports(options.addresses.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    OPSERVE_RETURN_IF_ERROR(CheckCanListen(options.addresses[i]));
    builder.AddListeningPort(GrpcTarget(options.addresses[i]), Credentials(options.tls), &ports[i]);
  }
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.io_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();

  parts.server = builder.BuildAndStart();
  if (!parts.server) {
    return absl::UnavailableError(
        Cat("gRPC could not start, and its log lines say why; is an address given twice",
            options.tls.key.empty() ? "?" : ", or is --tls-key not the key of --tls-cert?"));
  }
  self->addresses_ = options.addresses;
  for (size_t i = 0; i < ports.size(); ++i)
    self->addresses_[i].port = static_cast<uint16_t>(ports[i]);
  for (auto& queue : queues) {
    parts.queues.push_back(std::make_unique<CallQueue>(std::move(queue), parts.grpc_service, host));
  }
  return self;
}

bool GrpcServer::Stop(Clock::duration patience) {
  // Long enough for the last answers to leave, and for health watchers to hear of the end.
  static constexpr std::chrono::milliseconds kFarewell{500};
  const Clock::time_point deadline = Clock::now() + kFarewell + patience;
  // gRPC's shutdown waits for every call, even one whose kernel does not return.
  parts_->shutdown = std::async(std::launch::async, [this] {
    parts_->server->Shutdown(std::chrono::system_clock::now() + kFarewell);
  });
  if (parts_->shutdown.wait_until(deadline) != std::future_status::ready) return false;
  return std::ranges::all_of(parts_->queues,
                             [&](const auto& queue) { return queue->WaitUntilEnded(deadline); });
}

}  // namespace opserve
