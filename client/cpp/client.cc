#include "opserve/client.h"

#include "client/cpp/connection.h"
#include "client/cpp/stream_calls.h"
#include "core/status.h"
#include "protos/call_codec.h"
#include "protos/graph_codec.h"
#include "protos/methods.h"
#include "protos/prototype_codec.h"

namespace opserve {
namespace {

std::vector<absl::StatusOr<OpResult>> RunOnStream(Connection& connection,
                                                  const std::vector<StreamedCall>& calls,
                                                  const CallOptions& options) {
  std::vector<absl::StatusOr<OpResult>> results(calls.size(),
                                                absl::UnavailableError("not yet sent"));
  const auto attempt = [&](const Channel& channel, Clock::time_point deadline) {
    return StreamCalls(calls, results, connection.memory(), options).Run(channel, deadline);
  };
  connection.Try(options, Retries::kAllowed, attempt).IgnoreError();
  return results;
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  auto connection = std::make_shared<Connection>(address, options);
  OPSERVE_RETURN_IF_ERROR(connection->Open(Purpose::kAnyCall));
  return Client(std::move(connection));
}

absl::StatusOr<OpResult> Client::Run(const OpCall& call, const CallOptions& options) const {
  if (NeedsChunks(call.inputs)) return std::move(RunMany({&call, 1}, options).front());
  return Replica(connection_).Run(call, {}, options);
}

std::vector<absl::StatusOr<OpResult>> Client::RunMany(std::span<const OpCall> calls,
                                                      const CallOptions& options) const {
  return RunOnStream(*connection_, std::vector<StreamedCall>(calls.begin(), calls.end()), options);
}

absl::StatusOr<std::vector<Tensor>> Client::Infer(const OpCall& call,
                                                  const CallOptions& options) const {
  v1::InferShapeResponse response;
  OPSERVE_ASSIGN_OR_RETURN(
      const Payloads payloads,
      connection_->CallUnary(methods::kInferShape, EncodeCall(call), options, response));
  return DecodeDeclarations("output", response.outputs(), payloads);
}

absl::StatusOr<std::vector<OpSummary>> Client::ListOps(const CallOptions& options) const {
  v1::ListOpsResponse response;
  OPSERVE_RETURN_IF_ERROR(
      connection_->CallUnary(methods::kListOps, {}, options, response).status());
  std::vector<OpSummary> ops;
  for (const auto& op : response.ops()) ops.push_back({op.op_type(), op.summary()});
  return ops;
}

absl::StatusOr<Prototype> Client::Describe(const std::string& op_type,
                                           const CallOptions& options) const {
  MessageWriter request;
  request.AddString(v1::DescribeOpRequest::kOpTypeFieldNumber, op_type);
  v1::DescribeOpResponse response;
  OPSERVE_ASSIGN_OR_RETURN(
      const Payloads payloads,
      connection_->CallUnary(methods::kDescribeOp, request, options, response));
  return DecodePrototype(response, payloads);
}

absl::StatusOr<GraphResult> Client::RunGraph(const GraphCall& call,
                                             const CallOptions& options) const {
  if (!NeedsChunks(call.inputs) || call.time_nodes) return connection_->RunGraph(call, {}, options);
  OPSERVE_ASSIGN_OR_RETURN(
      OpResult result, std::move(RunOnStream(*connection_, {StreamedCall(call)}, options).front()));
  return GraphResult{std::move(result)};
}

absl::StatusOr<GraphShapes> Client::InferGraph(const GraphCall& call,
                                               const CallOptions& options) const {
  v1::InferGraphResponse response;
  OPSERVE_ASSIGN_OR_RETURN(
      const Payloads payloads,
      connection_->CallUnary(methods::kInferGraph, EncodeGraphCall(call), options, response));
  GraphShapes shapes;
  OPSERVE_ASSIGN_OR_RETURN(shapes.outputs,
                           DecodeDeclarations("output", response.outputs(), payloads));
  OPSERVE_ASSIGN_OR_RETURN(shapes.node_outputs,
                           DecodeDeclarations("output", response.node_outputs(), payloads));
  return shapes;
}

absl::StatusOr<std::vector<GraphSummary>> Client::ListGraphs(const CallOptions& options) const {
  v1::ListGraphsResponse response;
  OPSERVE_RETURN_IF_ERROR(
      connection_->CallUnary(methods::kListGraphs, {}, options, response).status());
  return DecodeGraphs(response);
}

absl::StatusOr<std::optional<ReloadOutcome>> Client::LastReload(const CallOptions& options) const {
  v1::ListGraphsResponse response;
  OPSERVE_RETURN_IF_ERROR(
      connection_->CallUnary(methods::kListGraphs, {}, options, response).status());
  return DecodeLastReload(response);
}

absl::StatusOr<Graph> Client::DescribeGraph(const std::string& name,
                                            const CallOptions& options) const {
  return DescribeGraph(name, 0, options);
}

absl::StatusOr<Graph> Client::DescribeGraph(const std::string& name, int64_t version,
                                            const CallOptions& options) const {
  MessageWriter request;
  request.AddString(v1::DescribeGraphRequest::kNameFieldNumber, name);
  request.AddVarint(v1::DescribeGraphRequest::kVersionFieldNumber, version);
  v1::DescribeGraphResponse response;
  OPSERVE_ASSIGN_OR_RETURN(
      const Payloads payloads,
      connection_->CallUnary(methods::kDescribeGraph, request, options, response));
  return DecodeGraph(response.graph(), payloads, HeapAllocator());
}

absl::Status Client::CheckHealth(const CallOptions& options) const {
  return connection_->CheckHealth(options);
}

}  // namespace opserve
