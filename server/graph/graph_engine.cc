#include "server/graph/graph_engine.h"

#include <future>
#include <new>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/graph/sources.h"

namespace opserve {
namespace {

// In vectorized additions.
constexpr int64_t kPlanningCostPerNode = int64_t{1} << 14;

// Starts a failure of a named graph with its name.
absl::Status InGraph(const std::string& name, const absl::Status& status) {
  return name.empty() ? status : WithContext(Cat("graph ", Quote(name)), status);
}

template <typename Stages>
auto UnlessOutOfMemory(const Stages& stages) -> decltype(stages()) {
  try {
    return stages();
  } catch (const std::bad_alloc&) {
    return ResourceExhausted("the server ran out of memory");
  }
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Graph>> GraphEngine::Find(const std::string& name) const {
  if (const auto found = named_graphs_.find(name); found != named_graphs_.end())
    return found->second;
  std::vector<std::string> names;
  for (const auto& entry : named_graphs_) names.push_back(entry.first);
  const std::vector<std::string> nearest = NearestNames(name, names);
  std::string advice = names.empty() ? "; none is loaded, see --graphs" : "";
  if (!nearest.empty())
    advice = Cat("; did you mean ", Printable(absl::StrJoin(nearest, ", ")), "?");
  return absl::NotFoundError(Cat("there is no graph ", Quote(name), advice));
}

absl::StatusOr<GraphShapes> GraphEngine::Infer(GraphCall call,
                                               const Cancellation& cancellation) const {
  if (call.graph == nullptr) {
    OPSERVE_ASSIGN_OR_RETURN(call.graph, Find(call.graph_name));
  }
  const Graph& graph = *call.graph;
  absl::StatusOr<GraphShapes> shapes = UnlessOutOfMemory([&]() -> absl::StatusOr<GraphShapes> {
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<Tensor> sources,
                             BindSources(graph, std::move(call.inputs), InputValues::kOptional));
    OPSERVE_ASSIGN_OR_RETURN(const Plan plan, MakePlan(engine_, graph, sources, cancellation));
    GraphShapes found = {{}, {plan.tensors.begin() + std::ssize(sources), plan.tensors.end()}};
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
      found.outputs.emplace_back(plan.tensors[plan.outputs[i]]).name = graph.outputs[i];
    }
    return found;
  });
  if (!shapes.ok()) return InGraph(call.graph_name, shapes.status());
  return shapes;
}

std::shared_ptr<GraphRun> GraphEngine::Prepare(GraphCall call, const Cancellation& cancellation,
                                               GraphDone done, int64_t& cost) const {
  std::vector<Tensor> sources;
  auto plan = UnlessOutOfMemory([&]() -> absl::StatusOr<std::shared_ptr<const Plan>> {
    OPSERVE_RETURN_IF_ERROR(cancellation.Check());
    OPSERVE_ASSIGN_OR_RETURN(
        sources, BindSources(*call.graph, std::move(call.inputs), InputValues::kRequired));
    return plans_.Get(engine_, *call.graph, sources, cancellation);
  });
  auto report = [name = call.graph_name,
                 done = std::move(done)](absl::StatusOr<GraphResult> result) mutable {
    if (!result.ok()) result = InGraph(name, result.status());
    done(std::move(result));
  };
  if (!plan.ok()) {
    sources.clear();
    call = {};
    report(plan.status());
    return nullptr;
  }
  cost = (*plan)->cost;
  return std::make_shared<GraphRun>(engine_, std::move(call), *std::move(plan), std::move(sources),
                                    cancellation, std::move(report));
}

absl::StatusOr<GraphResult> GraphEngine::Run(GraphCall call,
                                             const Cancellation& cancellation) const {
  if (call.graph == nullptr) {
    OPSERVE_ASSIGN_OR_RETURN(call.graph, Find(call.graph_name));
  }
  std::promise<absl::StatusOr<GraphResult>> promise;
  std::future<absl::StatusOr<GraphResult>> future = promise.get_future();
  auto done = [promise = std::move(promise)](absl::StatusOr<GraphResult> result) mutable {
    promise.set_value(std::move(result));
  };
  int64_t cost = 0;
  if (const auto run = Prepare(std::move(call), cancellation, std::move(done), cost)) run->Start();
  return future.get();
}

std::shared_ptr<const Op> GraphEngine::IsolatedOpOf(const Graph& graph) const {
  const OpRegistry& registry = engine_.registry();
  for (const GraphNode& node : graph.nodes) {
    if (!registry.Contains(node.op_type)) continue;
    std::shared_ptr<const Op> op = *registry.Find(node.op_type);
    if (op->waiting_threads() != nullptr) return op;
  }
  return nullptr;
}

void GraphEngine::PostPlanning(const Graph& graph, int64_t load_cost, Engine::Job task,
                               const Cancellation& cancellation) const {
  const int64_t cost = load_cost + std::ssize(graph.nodes) * kPlanningCostPerNode;
  engine_.Post(IsolatedOpOf(graph).get(), cost, std::move(task), cancellation);
}

void GraphEngine::Start(GraphCall call, const Cancellation& cancellation, GraphDone done) const {
  int64_t cost = 0;
  const auto run = Prepare(std::move(call), cancellation, std::move(done), cost);
  if (run == nullptr) return;
  // Only a short run may stay in the lane that its planning was given.
  if (cost < WorkerPool::kUnknownCost) return run->Start();
  engine_.pool().Post(cost, [run] { run->Start(); }, &cancellation);
}

}  // namespace opserve
