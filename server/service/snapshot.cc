#include "server/service/snapshot.h"

#include "core/status.h"

namespace opserve {

absl::StatusOr<std::shared_ptr<const Snapshot>> Snapshot::Make(const Engine& engine,
                                                               NamedGraphs graphs,
                                                               Authenticator authenticator,
                                                               const Cancellation& cancellation) {
  std::shared_ptr<const Snapshot> snapshot(
      new Snapshot(engine, std::move(graphs), std::move(authenticator)));
  for (const auto& [name, graph] : snapshot->graphs.named_graphs()) {
    OPSERVE_RETURN_IF_ERROR(snapshot->graphs.Infer({graph, name}, cancellation).status());
  }
  return snapshot;
}

}  // namespace opserve
