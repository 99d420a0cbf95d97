#include "server/grpc/grpc_server.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>

#include "core/status.h"
#include "server/grpc/call_queue.h"
#include "server/grpc/listen_check.h"

namespace opserve {
namespace {

void Configure(const GrpcOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_message_bytes));
  // On by default, which lets a second server share the port without a word.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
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
                                                              Service& service) {
  std::unique_ptr<GrpcServer> self(new GrpcServer());
  Parts& parts = *self->parts_;
  grpc::ServerBuilder builder;
  Configure(options, builder);
  builder.RegisterAsyncGenericService(&parts.grpc_service);

  std::vector<int> ports(options.addresses.size());
  for (size_t i = 0; i < ports.size(); ++i) {
    OPSERVE_RETURN_IF_ERROR(CheckCanListen(options.addresses[i]));
    builder.AddListeningPort(options.addresses[i].ToString(), grpc::InsecureServerCredentials(),
                             &ports[i]);
  }
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(options.io_threads);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();

  parts.server = builder.BuildAndStart();
  if (!parts.server) {
    return absl::UnavailableError("gRPC could not listen on every address; its log lines say why");
  }
  self->addresses_ = options.addresses;
  for (size_t i = 0; i < ports.size(); ++i)
    self->addresses_[i].port = static_cast<uint16_t>(ports[i]);
  for (auto& queue : queues) {
    parts.queues.push_back(
        std::make_unique<CallQueue>(std::move(queue), parts.grpc_service, service));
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
