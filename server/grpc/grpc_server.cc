#include "server/grpc/grpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <climits>

#include "core/status.h"
#include "server/grpc/call_queue.h"
#include "server/grpc/listen_check.h"
#include "server/grpc/tls_port.h"

namespace opserve {
namespace {

int Milliseconds(Clock::duration duration) {
  return static_cast<int>(std::min<int64_t>(duration / std::chrono::milliseconds(1), INT_MAX / 2));
}

void Configure(const GrpcOptions& options, const RpcLimits& limits, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_message_bytes));
  // On by default, which lets a second server share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Left to Inflater, which keeps to the limits.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  // Above this, gRPC closes a connection with all its calls. Our own limit refuses only the one.
  builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE,
                             static_cast<int>(8 * RpcLimits::kMaxHeaderBytes));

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
  // Clients and proxies may ping as often as they like; that costs less than a health check.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

}  // namespace

struct GrpcServer::Parts {
  std::vector<std::shared_ptr<grpc::ServerCredentials>> credentials;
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
    const auto& credentials = parts.credentials.emplace_back(PortCredentials(host.service));
    builder.AddListeningPort(GrpcTarget(options.addresses[i]), credentials, &ports[i]);
  }
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.io_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();

  parts.server = builder.BuildAndStart();
  if (!parts.server) {
    return absl::UnavailableError(
        "gRPC could not start, and its log lines say why; is an address given twice?");
  }
  self->addresses_ = options.addresses;
  for (size_t i = 0; i < ports.size(); ++i)
    self->addresses_[i].port = static_cast<uint16_t>(ports[i]);
  for (auto& queue : queues) {
    parts.queues.push_back(std::make_unique<CallQueue>(std::move(queue), parts.grpc_service, host));
  }
  return self;
}

void GrpcServer::SendClientsAway() {
  // gRPC's shutdown waits for every call, even one whose kernel does not return.
  parts_->shutdown = std::async(std::launch::async, [this] { parts_->server->Shutdown(); });
}

bool GrpcServer::Stop(Clock::duration patience) {
  // Long enough for the last answers to leave, and for health watchers to hear of the end.
  static constexpr std::chrono::milliseconds kFarewell{500};
  const Clock::time_point deadline = Clock::now() + kFarewell + patience;
  if (parts_->shutdown.wait_for(kFarewell) != std::future_status::ready) {
    grpc_server_cancel_all_calls(parts_->server->c_server());
  }
  if (parts_->shutdown.wait_until(deadline) != std::future_status::ready) return false;
  return std::ranges::all_of(parts_->queues,
                             [&](const auto& queue) { return queue->WaitUntilEnded(deadline); });
}

}  // namespace opserve
