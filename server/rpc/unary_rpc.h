#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "core/status.h"
#include "protos/call_codec.h"
#include "protos/result_codec.h"
#include "server/rpc/rpc_handler.h"

namespace opserve {

// An RPC with one request, which a function answers:
//
//   absl::Status ListOps(UnaryRpc& rpc, const v1::ListOpsRequest& request);
//
// Unless that fails, it must see to it that one of the methods which end the RPC is called.
// Request, compute, write, write..., finish: each step starts the next, so there is no lock.
class UnaryRpc final : public RequestHandler {
 public:
  // For RpcRoute::handle.
  template <auto kRespond>
  static std::shared_ptr<RpcHandler> Of(RpcContext context) {
    const Begin begin = [](UnaryRpc& rpc, ByteChain bytes) {
      return rpc.Parse(kRespond, std::move(bytes));
    };
    return std::make_shared<UnaryRpc>(std::move(context), begin);
  }

  using Begin = absl::Status (*)(UnaryRpc&, ByteChain);
  UnaryRpc(RpcContext context, Begin begin) : RequestHandler(std::move(context)), begin_(begin) {}

  using RequestHandler::End;
  using RequestHandler::host;
  using RequestHandler::op_type;
  using RequestHandler::set_graph_version;
  using RequestHandler::set_op_type;
  using RequestHandler::set_stats;

  // For decoding the request, while the function that answers it runs.
  DecodeContext decoding() const { return {payloads_, service().allocator()}; }
  Cancellation& cancellation() { return cancellation_; }

  // These end the RPC with one message. The default bound is what a stock client takes.
  absl::Status Answer(MessageWriter message, size_t most_bytes = kMaxResponseBytes);
  absl::Status Answer(const google::protobuf::MessageLite& message) {
    return Answer(MessageWriter(message));
  }

  // Ends it with a stream of RunOpResponse. The messages of `preface` are sent first.
  void Send(OpResult result, std::vector<MessageWriter> preface = {});

  // A Done that passes a result on to `use(rpc, result)`, which is as the function that answers.
  template <typename Use>
  auto Then(Use use) {
    return [this, keep_alive = shared_from_this(), use = std::move(use)](auto result) mutable {
      const absl::Status status = result.ok() ? use(*this, *std::move(result)) : result.status();
      if (!status.ok()) End(status);
    };
  }

 private:
  template <typename Request>
  absl::Status Parse(absl::Status (*respond)(UnaryRpc&, const Request&), ByteChain bytes) {
    StackMessage<Request> request;
    OPSERVE_ASSIGN_OR_RETURN(payloads_, ParseMessage(std::move(bytes), *request));
    return respond(*this, *request);
  }

  void OnRequest(ByteChain bytes) override;
  void OnWriteDone(bool ok) override;
  void OnClosed() override;
  void SendNext();

  const Begin begin_;
  Payloads payloads_;
  std::atomic<bool> is_writing_ = false;
  Cancellation cancellation_{transport().deadline()};
  std::vector<MessageWriter> preface_;
  size_t prefaces_sent_ = 0;
  std::optional<ResultEncoder> encoder_;
};

}  // namespace opserve
