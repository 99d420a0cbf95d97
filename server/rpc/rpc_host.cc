#include "server/rpc/rpc_host.h"

namespace opserve {

void RpcHost::Record(const CallRecord& record) {
  observer.Record(record);
  const std::optional<CallStats> stats = record.status.ok() ? record.stats : std::nullopt;
  const bool may_be_operator = record.rpc == "ModelInfer";
  int64_t version = stats ? stats->graph_version : 0;
  if (version == 0) {
    if (!may_be_operator && record.rpc != "RunGraph") return;
    // Only our own names count, or clients could add entries without end.
    const std::shared_ptr<const Snapshot> served = service.snapshot();
    const NamedModels& models = served->models.models();
    const auto graph = models.find(record.op_type);
    const bool is_operator = may_be_operator && served->engine.registry().Contains(record.op_type);
    if (graph == models.end() && !is_operator) return;
    version = graph == models.end() ? 1 : NewestOf(graph->second).about.version;
    if (graph != models.end() && graph->second.contains(record.graph_version)) {
      version = record.graph_version;
    }
  }
  statistics.Count(std::string(record.op_type), version, stats, record.elapsed);
}

}  // namespace opserve
