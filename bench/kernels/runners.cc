#include "bench/kernels/runners.h"

#include <string>
#include <utility>

#include "client/cli/input/call_builder.h"
#include "core/status.h"
#include "opserve/client.h"
#include "server/engine/call_memory.h"
#include "server/model/import/graph_files.h"
#include "server/model/model_engine.h"

namespace opserve::bench {
namespace {

absl::StatusOr<OpCall> ReadCall(const Json& request, const Prototype& prototype,
                                const Engine& engine) {
  cli::CallArguments arguments;
  for (const Json& input : request["inputs"]) {
    arguments.inputs.push_back(Cat(input["name"].get<std::string>(), "=@",
                                   input["path"].get<std::string>(), ":",
                                   input["dtype"].get<std::string>(), input["shape"].dump()));
  }
  for (const auto& [name, value] : request["attrs"].items()) {
    arguments.attrs.push_back(
        Cat(name, "=", value.is_string() ? value.get<std::string>() : value.dump()));
  }
  if (request["is_nchw"]) arguments.formats.emplace_back("x=NCHW");
  OPSERVE_ASSIGN_OR_RETURN(OpCall call, cli::BuildCall(prototype, arguments));
  for (Tensor& input : call.inputs)
    OPSERVE_RETURN_IF_ERROR(MoveData(input, engine.allocator(), engine.pool()));
  return call;
}

// REQUIRES: the nodes are a chain of unary operators, in order.
absl::StatusOr<OpResult> RunNodeByNode(const Client& client, const GraphCall& call) {
  OpResult result = {call.inputs, {}};
  for (const GraphNode& node : call.graph->nodes) {
    result.outputs[0].name.clear();
    OPSERVE_ASSIGN_OR_RETURN(result, client.Run({node.op_type, std::move(result.outputs)}));
  }
  return result;
}

absl::StatusOr<Runner> GraphRunner(const Json& request, const Engine& engine, ModelEngine& graphs) {
  GraphCall call;
  OPSERVE_ASSIGN_OR_RETURN(call.graph, ReadGraphFile(request["graph"], engine.allocator()));
  Prototype ports;
  for (const Tensor& input : call.graph->inputs)
    ports.inputs.push_back({input.name, PortKind::kRequired, {input.dtype}});
  OPSERVE_ASSIGN_OR_RETURN(const OpCall read, ReadCall(request, ports, engine));
  call.inputs = read.inputs;
  if (!request.contains("server"))
    return Runner{call.inputs, [&graphs, call] { return graphs.Run(call); }};

  OPSERVE_ASSIGN_OR_RETURN(const Client client, Client::Connect(request["server"]));
  if (request.contains("node_by_node"))
    return Runner{call.inputs, [=] { return RunNodeByNode(client, call); }};
  return Runner{call.inputs, [=] { return client.RunGraph(call); }};
}

}  // namespace

absl::StatusOr<Runner> RunnerFor(const Json& request, const Engine& engine, ModelEngine& graphs) {
  if (request.contains("graph")) return GraphRunner(request, engine, graphs);
  OPSERVE_ASSIGN_OR_RETURN(const auto op, engine.registry().Find(request["op"].get<std::string>()));
  OPSERVE_ASSIGN_OR_RETURN(const OpCall call, ReadCall(request, op->prototype(), engine));
  return Runner{call.inputs, [&engine, call] { return engine.Run(call); }};
}

}  // namespace opserve::bench
