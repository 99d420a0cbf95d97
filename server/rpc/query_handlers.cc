// The RPCs that run no kernel: InferShape, ListOps and DescribeOp.
#include <utility>

#include "core/status.h"
#include "protos/call_codec.h"
#include "protos/prototype_codec.h"
#include "protos/value_codec.h"
#include "server/rpc/handlers.h"
#include "server/rpc/query_handler.h"

namespace opserve {
namespace {

class InferShapeHandler final : public QueryHandler<v1::InferShapeRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::InferShapeRequest& request, const Payloads& payloads) override {
    const Engine& engine = service().engine;
    set_op_type(request.op_type());
    OPSERVE_ASSIGN_OR_RETURN(DecodedCall call,
                             DecodedCall::From(request, {payloads, engine.allocator(),
                                                         Chunks::kRefused, &service().residents}));
    OPSERVE_ASSIGN_OR_RETURN(const auto op, engine.registry()->Find(request.op_type()));
    // A shape function may take any time.
    const auto cost = static_cast<int64_t>(call.bytes_to_copy());
    auto infer = [this, keep_alive = shared_from_this(), call = std::move(call)]() mutable {
      Infer(std::move(call).Finish());
    };
    return engine.Post(op.get(), cost, std::move(infer), cancellation());
  }

  void Infer(OpCall call) {
    const absl::StatusOr<std::vector<Tensor>> outputs =
        service().engine.Infer(std::move(call), cancellation());
    if (!outputs.ok()) return End(outputs.status());
    v1::InferShapeResponse response;
    for (const Tensor& output : *outputs) EncodeDescription(output, *response.add_outputs());
    Answer(response);
  }
};

class ListOpsHandler final : public QueryHandler<v1::ListOpsRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::ListOpsRequest& /*request*/,
                       const Payloads& /*payloads*/) override {
    const std::shared_ptr<const OpRegistry> registry = service().engine.registry();
    v1::ListOpsResponse response;
    for (const auto& op : registry->ops()) {
      v1::ListOpsResponse::Op& entry = *response.add_ops();
      entry.set_op_type(op->prototype().op_type);
      entry.set_summary(op->prototype().Summary());
    }
    Answer(response);
    return absl::OkStatus();
  }
};

class DescribeOpHandler final : public QueryHandler<v1::DescribeOpRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::DescribeOpRequest& request,
                       const Payloads& /*payloads*/) override {
    set_op_type(request.op_type());
    OPSERVE_ASSIGN_OR_RETURN(const auto op, service().engine.registry()->Find(request.op_type()));
    Answer(EncodePrototype(op->prototype()));
    return absl::OkStatus();
  }
};

}  // namespace

std::shared_ptr<RpcHandler> HandleInferShape(RpcContext context) {
  return std::make_shared<InferShapeHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleListOps(RpcContext context) {
  return std::make_shared<ListOpsHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleDescribeOp(RpcContext context) {
  return std::make_shared<DescribeOpHandler>(std::move(context));
}

}  // namespace opserve
