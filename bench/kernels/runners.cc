#include "bench/kernels/runners.h"

#include <string>
#include <utility>

#include "core/status.h"
#include "opserve/client.h"
#include "server/model/import/graph_files.h"
#include "server/model/import/model_files.h"
#include "server/model/model_engine.h"

namespace opserve::bench {
namespace {

// REQUIRES: the nodes are a chain of unary operators, in order.
absl::StatusOr<OpResult> RunNodeByNode(const Client& client, const GraphCall& call) {
  OpResult result = {call.inputs, {}};
  for (const GraphNode& node : call.graph->nodes) {
    result.outputs[0].name.clear();
    OPSERVE_ASSIGN_OR_RETURN(result, client.Run({node.op_type, std::move(result.outputs)}));
  }
  return result;
}

// As a server has it, after loading it by name.
absl::StatusOr<Runner> LoadedGraphRunner(const Json& request, const Engine& engine) {
  const std::string name = request["op"];
  OPSERVE_ASSIGN_OR_RETURN(
      const NamedModels loaded,
      LoadModels({.graph_files = {{name, request["graph"]}}}, engine, Cancellation()));
  OPSERVE_ASSIGN_OR_RETURN(
      GraphCall call,
      ReadGraphCall(request, NewestOf(loaded.at(name)).model->description(), engine));
  call.graph_name = name;
  return Runner{call.inputs, [graphs = std::make_shared<ModelEngine>(engine, loaded), call] {
                  return graphs->Run(call);
                }};
}

absl::StatusOr<Runner> RemoteGraphRunner(const Json& request, const Engine& engine) {
  OPSERVE_ASSIGN_OR_RETURN(const GraphFile file,
                           ReadGraphFile(request["graph"], engine.allocator()));
  const std::shared_ptr<const Graph>& graph = file.graph;
  OPSERVE_ASSIGN_OR_RETURN(GraphCall call, ReadGraphCall(request, *graph, engine));
  call.graph = graph;
  OPSERVE_ASSIGN_OR_RETURN(const Client client, Client::Connect(request["server"]));
  if (request.contains("node_by_node"))
    return Runner{call.inputs, [=] { return RunNodeByNode(client, call); }};
  return Runner{call.inputs, [=] { return client.RunGraph(call); }};
}

}  // namespace

absl::StatusOr<Runner> RunnerFor(const Json& request, const Engine& engine) {
  if (request.contains("server")) return RemoteGraphRunner(request, engine);
  if (request.contains("graph")) return LoadedGraphRunner(request, engine);
  OPSERVE_ASSIGN_OR_RETURN(const auto op, engine.registry().Find(request["op"].get<std::string>()));
  OPSERVE_ASSIGN_OR_RETURN(const OpCall call, ReadCall(request, op->prototype(), engine));
  return Runner{call.inputs, [&engine, call] { return engine.Run(call); }};
}

}  // namespace opserve::bench
