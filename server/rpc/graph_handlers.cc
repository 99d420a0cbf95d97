// RunGraph, InferGraph, ListGraphs and DescribeGraph.
#include <utility>

#include "protos/graph_codec.h"
#include "protos/value_codec.h"
#include "server/rpc/handlers.h"
#include "server/rpc/query_handler.h"
#include "server/rpc/result_handler.h"
#include "server/rpc/submit.h"

namespace opserve {
namespace {

class RunGraphHandler final : public ResultHandler {
 public:
  using ResultHandler::ResultHandler;

 private:
  void OnRequest(ByteChain bytes) override {
    if (const absl::Status status = Begin(std::move(bytes)); !status.ok()) End(status);
  }

  absl::Status Begin(ByteChain bytes) {
    v1::RunGraphRequest request;
    OPSERVE_ASSIGN_OR_RETURN(const Payloads payloads, ParseMessage(std::move(bytes), request));
    set_op_type(request.graph_name());
    return SubmitGraph(service(), request, payloads, cancellation(),
                       [this, keep_alive = shared_from_this()](absl::StatusOr<GraphResult> result) {
                         OnResult(std::move(result));
                       });
  }

  void OnResult(absl::StatusOr<GraphResult> result) {
    if (!result.ok()) return End(result.status());
    set_stats(result->stats);
    std::optional<MessageWriter> times;
    if (!result->node_times.empty()) times = EncodeNodeTimes(result->node_times);
    Send(OpResult{std::move(result->outputs), result->stats}, std::move(times));
  }
};

class InferGraphHandler final : public QueryHandler<v1::RunGraphRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::RunGraphRequest& request, const Payloads& payloads) override {
    set_op_type(request.graph_name());
    return LoadForPlanning(
        service(), request, payloads, cancellation(),
        [this, keep_alive = shared_from_this()](GraphCall call) { Infer(std::move(call)); });
  }

  void Infer(GraphCall call) {
    const absl::StatusOr<GraphShapes> shapes =
        service().graphs.Infer(std::move(call), cancellation());
    if (!shapes.ok()) return End(shapes.status());
    v1::InferGraphResponse response;
    for (const Tensor& output : shapes->outputs) EncodeDescription(output, *response.add_outputs());
    for (const Tensor& each : shapes->node_outputs)
      EncodeDescription(each, *response.add_node_outputs());
    Answer(response);
  }
};

class ListGraphsHandler final : public QueryHandler<v1::ListGraphsRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::ListGraphsRequest& /*request*/,
                       const Payloads& /*payloads*/) override {
    const std::shared_ptr<const NamedGraphs> graphs = service().graphs.named_graphs();
    v1::ListGraphsResponse response;
    for (const auto& [name, graph] : *graphs) {
      v1::ListGraphsResponse::Entry& entry = *response.add_graphs();
      entry.set_name(name);
      entry.set_summary(graph->Summary());
    }
    Answer(response);
    return absl::OkStatus();
  }
};

class DescribeGraphHandler final : public QueryHandler<v1::DescribeGraphRequest> {
 public:
  using QueryHandler::QueryHandler;

 private:
  absl::Status OnQuery(const v1::DescribeGraphRequest& request,
                       const Payloads& /*payloads*/) override {
    set_op_type(request.name());
    OPSERVE_ASSIGN_OR_RETURN(const auto graph, service().graphs.Find(request.name()));
    MessageWriter response;
    response.AddMessage(v1::DescribeGraphResponse::kGraphFieldNumber,
                        EncodeGraph(WithoutValues(*graph)));
    Answer(std::move(response));
    return absl::OkStatus();
  }

  static Graph WithoutValues(Graph graph) {
    for (Tensor& constant : graph.constants) constant.data = {};
    return graph;
  }
};

}  // namespace

std::shared_ptr<RpcHandler> HandleRunGraph(RpcContext context) {
  return std::make_shared<RunGraphHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleInferGraph(RpcContext context) {
  return std::make_shared<InferGraphHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleListGraphs(RpcContext context) {
  return std::make_shared<ListGraphsHandler>(std::move(context));
}

std::shared_ptr<RpcHandler> HandleDescribeGraph(RpcContext context) {
  return std::make_shared<DescribeGraphHandler>(std::move(context));
}

}  // namespace opserve
