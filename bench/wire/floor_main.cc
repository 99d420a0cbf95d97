// The floor: the least that a gRPC server can do for RunOp. It sends each request's bytes back
// unread, from one completion queue on a free loopback port, until a signal ends it.
#include <grpcpp/grpcpp.h>
#include <grpcpp/support/async_stream.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "bench/wire/malloc_settings.h"
#include "protos/methods.h"

namespace opserve::bench {
namespace {

constexpr int kAcceptsInFlight = 64;

struct EchoCall {
  grpc::ServerContext context;
  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer{&context};
  grpc::ByteBuffer message;
  bool is_answered = false;
};

// A registered method arrives together with its request, one event sooner than a generic call.
class EchoService final : public grpc::Service {
 public:
  EchoService() {
    AddMethod(new grpc::internal::RpcServiceMethod(
        methods::kRunOp, grpc::internal::RpcMethod::SERVER_STREAMING, nullptr));
    MarkMethodRaw(0);
  }

  void Serve(grpc::ServerCompletionQueue& queue) {
    for (int i = 0; i < kAcceptsInFlight; ++i) AcceptAnother(queue);
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok)) {
      auto* call = static_cast<EchoCall*>(tag);
      if (call->is_answered || !ok) {
        delete call;
        continue;
      }
      call->is_answered = true;
      call->writer.WriteAndFinish(call->message, {}, grpc::Status::OK, call);
      AcceptAnother(queue);
    }
  }

 private:
  void AcceptAnother(grpc::ServerCompletionQueue& queue) {
    auto* call = new EchoCall;
    RequestAsyncServerStreaming(0, &call->context, &call->message, &call->writer, &queue, &queue,
                                call);
  }
};

}  // namespace
}  // namespace opserve::bench

int main() {
  opserve::bench::KeepFreedMemory();
  opserve::bench::EchoService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) return EXIT_FAILURE;
  std::fprintf(stderr, "listening address=127.0.0.1:%d\n", port);
  service.Serve(*queue);
}
