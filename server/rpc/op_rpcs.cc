// RunOp, InferShape, ListOps and DescribeOp.
#include "protos/methods.h"
#include "protos/prototype_codec.h"
#include "protos/value_codec.h"
#include "server/rpc/routes.h"
#include "server/rpc/unary_rpc.h"

namespace opserve {
namespace {

absl::Status SendOutputs(UnaryRpc& rpc, OpResult result) {
  rpc.set_stats(result.stats);
  rpc.Send(std::move(result));
  return absl::OkStatus();
}

absl::Status RunOp(UnaryRpc& rpc, const v1::RunOpRequest& message) {
  rpc.set_op_type(message.op_type());
  OPSERVE_ASSIGN_OR_RETURN(OpRequest request, DecodeRequest(message, rpc.decoding()));
  rpc.service().Run(std::move(request), rpc.cancellation(), rpc.Then(SendOutputs));
  return absl::OkStatus();
}

absl::Status AnswerWithOutputs(UnaryRpc& rpc, const std::vector<Tensor>& outputs) {
  v1::InferShapeResponse response;
  for (const Tensor& output : outputs) EncodeDescription(output, *response.add_outputs());
  return rpc.Answer(response);
}

absl::Status InferShape(UnaryRpc& rpc, const v1::InferShapeRequest& message) {
  rpc.set_op_type(message.op_type());
  OPSERVE_ASSIGN_OR_RETURN(OpRequest request, DecodeRequest(message, rpc.decoding()));
  rpc.service().Infer(std::move(request), rpc.cancellation(), rpc.Then(AnswerWithOutputs));
  return absl::OkStatus();
}

absl::Status ListOps(UnaryRpc& rpc, const v1::ListOpsRequest& /*message*/) {
  v1::ListOpsResponse response;
  for (const OpSummary& op : rpc.service().ListOps()) {
    v1::ListOpsResponse::Op& entry = *response.add_ops();
    entry.set_op_type(op.op_type);
    entry.set_summary(op.summary);
  }
  return rpc.Answer(response);
}

absl::Status DescribeOp(UnaryRpc& rpc, const v1::DescribeOpRequest& message) {
  rpc.set_op_type(message.op_type());
  OPSERVE_ASSIGN_OR_RETURN(const Prototype prototype, rpc.service().DescribeOp(message.op_type()));
  return rpc.Answer(EncodePrototype(prototype));
}

}  // namespace

std::vector<RpcRoute> OpRoutes() {
  return {{methods::kRunOp, UnaryRpc::Of<RunOp>},
          {methods::kInferShape, UnaryRpc::Of<InferShape>},
          {methods::kListOps, UnaryRpc::Of<ListOps>},
          {methods::kDescribeOp, UnaryRpc::Of<DescribeOp>}};
}

}  // namespace opserve
