#include <utility>

#include "core/status.h"
#include "protos/result_codec.h"
#include "server/rpc/handlers.h"
#include "server/rpc/submit.h"

namespace opserve {
namespace {

// Request, compute, write, write..., finish. Each step starts the next, so there is no lock.
class RunOpHandler final : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 private:
  void OnRequest(ByteChain request) override {
    absl::StatusOr<DecodedCall> call = Decode(std::move(request));
    if (!call.ok()) return End(call.status());
    SubmitDecoded(service().engine, *std::move(call), cancellation_,
                  [this, keep_alive = shared_from_this()](absl::StatusOr<OpResult> result) {
                    OnResult(std::move(result));
                  });
  }

  absl::StatusOr<DecodedCall> Decode(ByteChain bytes) {
    StackMessage<v1::RunOpRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    set_op_type(request->op_type());
    return DecodedCall::From(*request, payloads, service().engine.allocator());
  }

  void OnResult(absl::StatusOr<OpResult> result) {
    if (!result.ok()) return End(result.status());
    set_stats(result->stats);
    encoder_.emplace(*std::move(result));
    SendNext();
  }

  void SendNext() {
    MessageWriter message = encoder_->Next();
    if (encoder_->done()) return End(absl::OkStatus(), std::move(message));
    is_writing_ = true;
    Write(std::move(message));
  }

  void OnWriteDone(bool ok) override {
    is_writing_ = false;
    ok&& encoder_ ? SendNext() : End(ConnectionFailure());
  }

  void OnClosed() override {
    cancellation_.Cancel();
    if (is_writing_) encoder_.reset();  // A write that is stuck in the socket may never end.
  }

  std::atomic<bool> is_writing_ = false;
  Cancellation cancellation_{transport().deadline()};
  std::optional<ResultEncoder> encoder_;
};

}  // namespace

std::shared_ptr<RpcHandler> HandleRunOp(RpcContext context) {
  return std::make_shared<RunOpHandler>(std::move(context));
}

}  // namespace opserve
