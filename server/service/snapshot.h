#pragma once

#include <memory>

#include "server/engine/engine.h"
#include "server/graph/graph_engine.h"
#include "server/service/authenticator.h"

namespace opserve {

// All that is served at one time, and to whom. A call keeps the snapshot that it began with, so it
// never sees a part of a reload.
class Snapshot {
 public:
  // Checks each graph by inference on its declared inputs.
  static absl::StatusOr<std::shared_ptr<const Snapshot>> Make(
      const Engine& engine, NamedGraphs graphs = {}, Authenticator authenticator = {},
      const Cancellation& cancellation = Cancellation());

  const Engine engine;
  const GraphEngine graphs;
  const Authenticator authenticator;

 private:
  Snapshot(const Engine& operators, NamedGraphs named_graphs, Authenticator credentials)
      : engine(operators),
        graphs(engine, std::move(named_graphs)),
        authenticator(std::move(credentials)) {}
};

}  // namespace opserve
