#include <utility>

#include "core/status.h"
#include "server/rpc/handlers.h"
#include "server/rpc/result_handler.h"
#include "server/rpc/submit.h"

namespace opserve {
namespace {

class RunOpHandler final : public ResultHandler {
 public:
  using ResultHandler::ResultHandler;

 private:
  void OnRequest(ByteChain bytes) override {
    absl::StatusOr<ServedCall> call = Decode(std::move(bytes));
    if (!call.ok()) return End(call.status());
    Submit(service(), *std::move(call), cancellation(),
           [this, keep_alive = shared_from_this()](absl::StatusOr<OpResult> result) {
             if (result.ok()) set_stats(result->stats);
             Send(std::move(result));
           });
  }

  absl::StatusOr<ServedCall> Decode(ByteChain bytes) {
    StackMessage<v1::RunOpRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    set_op_type(request->op_type());
    return DecodeServedCall(service(), *request, payloads, Chunks::kRefused);
  }
};

}  // namespace

std::shared_ptr<RpcHandler> HandleRunOp(RpcContext context) {
  return std::make_shared<RunOpHandler>(std::move(context));
}

}  // namespace opserve
