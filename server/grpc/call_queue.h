#pragma once

#include <grpcpp/completion_queue.h>

#include <future>
#include <memory>

#include "server/grpc/grpc_call.h"

namespace opserve {

// A completion queue, the thread that serves it and the calls on it.
class CallQueue {
 public:
  // Starts the thread. REQUIRES: the gRPC server has started.
  CallQueue(std::unique_ptr<grpc::ServerCompletionQueue> queue,
            grpc::AsyncGenericService& grpc_service, RpcHost& host);
  // REQUIRES: the gRPC server has shut down.
  ~CallQueue();

  // The thread ends by itself once the gRPC server has shut down and the last call is over.
  bool WaitUntilEnded(Clock::time_point deadline) const {
    return thread_.wait_until(deadline) == std::future_status::ready;
  }

 private:
  void Serve();
  gpr_timespec LongestWait() const;
  void AcceptAnother();
  void Deliver(const GrpcCall::Tag& tag, bool ok);

  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  grpc::AsyncGenericService& grpc_service_;
  RpcHost& host_;
  GrpcCall::List calls_;
  size_t accepting_ = 0;  // Of `calls_`, those that wait for a client.
  std::vector<GrpcCall::Tag> awaiting_quiet_;
  std::future<void> thread_;
};

}  // namespace opserve
