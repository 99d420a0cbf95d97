// The Open Inference Protocol's ModelInfer.
#include <utility>

#include "core/status.h"
#include "server/open_inference/model.h"
#include "server/open_inference/request.h"
#include "server/open_inference/response.h"
#include "server/rpc/handlers.h"
#include "server/rpc/submit.h"

namespace opserve {
namespace {

class ModelInferHandler final : public RequestHandler {
 public:
  using RequestHandler::RequestHandler;

 private:
  void OnRequest(ByteChain bytes) override {
    if (const absl::Status status = Begin(std::move(bytes)); !status.ok()) End(status);
  }

  void OnClosed() override { cancellation_.Cancel(); }

  absl::Status Begin(ByteChain bytes) {
    StackMessage<inference::ModelInferRequest> request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), *request));
    set_op_type(request->model_name());
    OPSERVE_ASSIGN_OR_RETURN(
        const open_inference::Model model,
        open_inference::FindModel(*service().engine.registry(), *service().graphs.named_graphs(),
                                  request->model_name(), request->model_version()));
    absl::StatusOr<open_inference::Response> response = open_inference::Response::To(*request);
    OPSERVE_RETURN_IF_ERROR(InModel(response.status()));
    response_ = *std::move(response);

    auto done = [this, keep_alive = shared_from_this()](const auto& result) {
      result.ok() ? Answer(*result) : End(result.status());
    };
    if (model.graph) {
      StackMessage<v1::RunGraphRequest> call;
      OPSERVE_RETURN_IF_ERROR(InModel(open_inference::Translate(*request, *call)));
      return SubmitGraph(service(), *call, payloads, cancellation_, std::move(done));
    }
    StackMessage<v1::RunOpRequest> call;
    OPSERVE_RETURN_IF_ERROR(
        InModel(open_inference::Translate(*request, model.op->prototype(), *call)));
    OPSERVE_ASSIGN_OR_RETURN(ServedCall served,
                             DecodeServedCall(service(), *call, payloads, Chunks::kRefused));
    Submit(service(), std::move(served), cancellation_, std::move(done));
    return absl::OkStatus();
  }

  void Answer(const OpResult& result) {
    set_stats(result.stats);
    absl::StatusOr<MessageWriter> message = response_.Encode(result.outputs);
    message.ok() ? End(absl::OkStatus(), *std::move(message)) : End(InModel(message.status()));
  }

  absl::Status InModel(const absl::Status& status) const { return WithContext(op_type(), status); }

  Cancellation cancellation_{transport().deadline()};
  open_inference::Response response_;
};

}  // namespace

std::shared_ptr<RpcHandler> HandleModelInfer(RpcContext context) {
  return std::make_shared<ModelInferHandler>(std::move(context));
}

}  // namespace opserve
