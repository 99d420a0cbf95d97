#include "protos/graph_codec.h"

#include <iterator>
#include <utility>

#include "core/status.h"
#include "core/text/text.h"
#include "protos/resident_codec.h"
#include "protos/result_codec.h"
#include "protos/value_codec.h"

namespace opserve {
namespace {

using WallTime = std::chrono::system_clock::time_point;

int64_t UnixMsOf(WallTime time) { return time.time_since_epoch() / std::chrono::milliseconds(1); }
WallTime FromUnixMs(int64_t ms) { return WallTime(std::chrono::milliseconds(ms)); }

// All but the constants.
absl::StatusOr<Graph> DecodeOutline(const v1::Graph& message, const Payloads& payloads,
                                    Allocator& allocator) {
  Graph graph = {.description = message.description(),
                 .outputs = {message.outputs().begin(), message.outputs().end()}};
  OPSERVE_ASSIGN_OR_RETURN(graph.inputs,
                           DecodeDeclarations("declared input", message.inputs(), payloads));
  graph.nodes.reserve(message.nodes_size());
  for (const v1::Graph::Node& encoded : message.nodes()) {
    GraphNode& node = graph.nodes.emplace_back(
        GraphNode{.name = encoded.name(),
                  .op_type = encoded.op_type(),
                  .inputs = {encoded.inputs().begin(), encoded.inputs().end()},
                  .origin = encoded.origin()});
    const absl::Status status = [&]() -> absl::Status {
      OPSERVE_ASSIGN_OR_RETURN(node.attrs, DecodeAttrs(encoded.attrs(), payloads, allocator));
      OPSERVE_ASSIGN_OR_RETURN(node.outputs,
                               DecodeDeclarations("declared output", encoded.outputs(), payloads));
      return absl::OkStatus();
    }();
    OPSERVE_RETURN_IF_ERROR(AtNode(node, status));
  }
  return graph;
}

// Roughly the heap memory that the graph and its plan take.
size_t GraphOutlineBytes(const Graph& graph) {
  constexpr size_t kBytesPerName = 512;
  size_t bytes = (graph.inputs.size() + graph.outputs.size()) * kBytesPerName;
  for (const GraphNode& node : graph.nodes) {
    bytes += (2 + node.inputs.size() + node.outputs.size()) * kBytesPerName + node.origin.size();
    for (const auto& [name, attr] : node.attrs)
      bytes += sizeof(attr) + name.size() + AttrBytes(attr);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Graph> DecodeGraph(const v1::Graph& message, const Payloads& payloads,
                                  Allocator& allocator) {
  OPSERVE_ASSIGN_OR_RETURN(Graph graph, DecodeOutline(message, payloads, allocator));
  LateValues late;
  OPSERVE_RETURN_IF_ERROR(
      DecodeTensors("constant", message.constants(), {payloads, allocator}, graph.constants, late));
  if (!late.residents().empty()) {
    const size_t index = late.residents().front().index;
    return InvalidArgument(Cite("constant", graph.constants[index].name, index),
                           ": cannot be resident here");
  }
  late.CopyPayloads(graph.constants);
  return graph;
}

MessageWriter EncodeGraph(const Graph& graph) {
  v1::Graph message;
  message.set_description(graph.description);
  for (const Tensor& input : graph.inputs) EncodeDescription(input, *message.add_inputs());
  for (const GraphNode& node : graph.nodes) {
    v1::Graph::Node& encoded = *message.add_nodes();
    encoded.set_name(node.name);
    encoded.set_op_type(node.op_type);
    encoded.set_origin(node.origin);
    encoded.mutable_inputs()->Add(node.inputs.begin(), node.inputs.end());
    for (const auto& [name, attr] : node.attrs) EncodeAttr(attr, (*encoded.mutable_attrs())[name]);
    for (const Tensor& output : node.outputs) EncodeDescription(output, *encoded.add_outputs());
  }
  message.mutable_outputs()->Add(graph.outputs.begin(), graph.outputs.end());
  MessageWriter writer(message);
  for (const Tensor& constant : graph.constants) {
    writer.AddMessage(v1::Graph::kConstantsFieldNumber, EncodeTensor(constant));
  }
  return writer;
}

absl::StatusOr<GraphRequest> DecodeRequest(const v1::RunGraphRequest& message,
                                           const DecodeContext& context) {
  if (!message.has_graph() && message.graph_name().empty()) {
    return InvalidArgument("set `graph` or `graph_name`");
  }
  if (message.has_graph() && message.graph_version() != 0) {
    return InvalidArgument("`graph_version` goes only with `graph_name`");
  }
  GraphRequest request = {.call = {.graph_name = message.graph_name(),
                                   .time_nodes = message.time_nodes(),
                                   .graph_version = message.graph_version()},
                          .keep = DecodeKeptOutputs(message.keep())};
  OPSERVE_RETURN_IF_ERROR(
      DecodeTensors("input", message.inputs(), context, request.call.inputs, request.late_inputs));
  if (!message.has_graph()) return request;

  OPSERVE_ASSIGN_OR_RETURN(Graph graph,
                           DecodeOutline(message.graph(), context.payloads, context.allocator));
  OPSERVE_RETURN_IF_ERROR(DecodeTensors("constant", message.graph().constants(),
                                        {context.payloads, context.allocator}, graph.constants,
                                        request.late_constants));
  // This stands in the budget for as long as the graph lives.
  OPSERVE_ASSIGN_OR_RETURN(Buffer reservation,
                           context.allocator.Allocate(GraphOutlineBytes(graph)));
  const auto both =
      std::make_shared<std::pair<Graph, Buffer>>(std::move(graph), std::move(reservation));
  request.unfinished_graph = {both, &both->first};
  return request;
}

MessageWriter EncodeGraphCall(const GraphCall& call, Chunks chunks) {
  using Request = v1::RunGraphRequest;
  MessageWriter writer;
  if (call.graph == nullptr) {
    writer.AddString(Request::kGraphNameFieldNumber, call.graph_name);
  } else {
    writer.AddMessage(Request::kGraphFieldNumber, EncodeGraph(*call.graph));
  }
  writer.AddVarint(Request::kTimeNodesFieldNumber, call.time_nodes);
  writer.AddVarint(Request::kGraphVersionFieldNumber, call.graph_version);
  for (const Tensor& input : call.inputs)
    writer.AddMessage(Request::kInputsFieldNumber, EncodeTensor(input, chunks));
  return writer;
}

v1::ListGraphsResponse EncodeListing(std::span<const GraphSummary> graphs,
                                     const std::optional<ReloadOutcome>& last_reload) {
  v1::ListGraphsResponse listing;
  for (const GraphSummary& graph : graphs) {
    v1::ListGraphsResponse::Entry& entry = *listing.add_graphs();
    entry.set_name(graph.name);
    entry.set_summary(graph.summary);
    for (const GraphVersion& version : graph.versions) {
      v1::ListGraphsResponse::Version& encoded = *entry.add_versions();
      encoded.set_version(version.version);
      encoded.set_content_hash(version.content_hash);
      encoded.set_memory_bytes(version.memory_bytes);
      encoded.set_load_ns(version.load_time.count());
      encoded.set_loaded_at_unix_ms(UnixMsOf(version.loaded_at));
    }
  }
  if (last_reload) {
    listing.mutable_last_reload()->set_ended_at_unix_ms(UnixMsOf(last_reload->ended_at));
    listing.mutable_last_reload()->set_error(Printable(last_reload->error, kLongestStatusMessage));
  }
  return listing;
}

std::vector<GraphSummary> DecodeGraphs(const v1::ListGraphsResponse& listing) {
  std::vector<GraphSummary> graphs;
  for (const auto& entry : listing.graphs()) {
    GraphSummary& graph = graphs.emplace_back(GraphSummary{entry.name(), entry.summary()});
    for (const auto& each : entry.versions()) {
      graph.versions.push_back({each.version(), each.content_hash(), each.memory_bytes(),
                                std::chrono::nanoseconds(each.load_ns()),
                                FromUnixMs(each.loaded_at_unix_ms())});
    }
  }
  return graphs;
}

std::optional<ReloadOutcome> DecodeLastReload(const v1::ListGraphsResponse& listing) {
  if (!listing.has_last_reload()) return std::nullopt;
  const auto& reload = listing.last_reload();
  return ReloadOutcome{FromUnixMs(reload.ended_at_unix_ms()), reload.error()};
}

std::vector<MessageWriter> EncodeNodeTimes(const std::vector<NodeTime>& times) {
  constexpr size_t kMaxBytes = size_t{3} << 20;  // Well within what clients accept by default.
  constexpr size_t kFramingBytes = 4;            // Of each time: its tag and length.
  std::vector<MessageWriter> messages;
  v1::RunOpResponse response;
  size_t bytes = 0;
  for (const NodeTime& time : times) {
    v1::NodeTime encoded;
    encoded.set_name(time.name);
    encoded.set_start_ns(time.start_ns);
    encoded.set_compute_ns(time.compute_ns);
    const size_t added = encoded.ByteSizeLong() + kFramingBytes;
    if (bytes + added > kMaxBytes) {
      messages.emplace_back(response);
      response.Clear();
      bytes = 0;
    }
    bytes += added;
    *response.add_node_times() = std::move(encoded);
  }
  if (bytes > 0) messages.emplace_back(response);
  return messages;
}

}  // namespace opserve
