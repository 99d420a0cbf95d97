// RunGraph, InferGraph, ListGraphs and DescribeGraph.
#include "protos/graph_codec.h"
#include "protos/methods.h"
#include "protos/value_codec.h"
#include "server/rpc/routes.h"
#include "server/rpc/unary_rpc.h"

namespace opserve {
namespace {

absl::Status SendGraphOutputs(UnaryRpc& rpc, GraphResult result) {
  rpc.set_stats(result.stats);
  rpc.Send({std::move(result.outputs), result.stats}, EncodeNodeTimes(result.node_times));
  return absl::OkStatus();
}

absl::Status RunGraph(UnaryRpc& rpc, const v1::RunGraphRequest& message) {
  rpc.set_op_type(message.graph_name());
  rpc.set_graph_version(message.graph_version());
  OPSERVE_ASSIGN_OR_RETURN(GraphRequest request, DecodeRequest(message, rpc.decoding()));
  rpc.service().RunGraph(std::move(request), rpc.cancellation(), rpc.Then(SendGraphOutputs));
  return absl::OkStatus();
}

absl::Status AnswerWithShapes(UnaryRpc& rpc, const GraphShapes& shapes) {
  v1::InferGraphResponse response;
  for (const Tensor& output : shapes.outputs) EncodeDescription(output, *response.add_outputs());
  for (const Tensor& output : shapes.node_outputs) {
    EncodeDescription(output, *response.add_node_outputs());
  }
  return rpc.Answer(MessageWriter(response), kModelBounds.bytes);
}

absl::Status InferGraph(UnaryRpc& rpc, const v1::RunGraphRequest& message) {
  rpc.set_op_type(message.graph_name());
  OPSERVE_ASSIGN_OR_RETURN(GraphRequest request, DecodeRequest(message, rpc.decoding()));
  rpc.service().InferGraph(std::move(request), rpc.cancellation(), rpc.Then(AnswerWithShapes));
  return absl::OkStatus();
}

absl::Status ListGraphs(UnaryRpc& rpc, const v1::ListGraphsRequest& /*message*/) {
  return rpc.Answer(EncodeListing(rpc.service().ListGraphs(), rpc.service().last_reload()));
}

absl::Status DescribeGraph(UnaryRpc& rpc, const v1::DescribeGraphRequest& message) {
  rpc.set_op_type(message.name());
  OPSERVE_ASSIGN_OR_RETURN(const Graph graph,
                           rpc.service().DescribeGraph(message.name(), message.version()));
  MessageWriter response;
  response.AddMessage(v1::DescribeGraphResponse::kGraphFieldNumber, EncodeGraph(graph));
  return rpc.Answer(std::move(response), kModelBounds.bytes);
}

}  // namespace

std::vector<RpcRoute> GraphRoutes() {
  return {{methods::kRunGraph, UnaryRpc::Of<RunGraph>},
          {methods::kInferGraph, UnaryRpc::Of<InferGraph>},
          {methods::kListGraphs, UnaryRpc::Of<ListGraphs>},
          {methods::kDescribeGraph, UnaryRpc::Of<DescribeGraph>}};
}

}  // namespace opserve
