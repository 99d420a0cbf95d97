#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "server/graph/graph_run.h"
#include "server/graph/plan_cache.h"

namespace opserve {

using NamedGraphs = std::map<std::string, std::shared_ptr<const Graph>, std::less<>>;

// The way of a graph: find, bind, plan, run. Each node goes through the Engine. Thread-safe.
class GraphEngine {
 public:
  explicit GraphEngine(const Engine& engine, NamedGraphs named_graphs = {})
      : engine_(engine), named_graphs_(std::move(named_graphs)) {}

  const NamedGraphs& named_graphs() const { return named_graphs_; }
  // Fails with NotFound, naming the nearest graphs.
  absl::StatusOr<std::shared_ptr<const Graph>> Find(const std::string& name) const;

  // These two work on this thread, with the pool's help.
  absl::StatusOr<GraphShapes> Infer(GraphCall call,
                                    const Cancellation& cancellation = Cancellation()) const;
  absl::StatusOr<GraphResult> Run(GraphCall call,
                                  const Cancellation& cancellation = Cancellation()) const;

  // Queues `task`, which may plan `graph` and has `load_cost` of other work, where that may block.
  void PostPlanning(const Graph& graph, int64_t load_cost, Engine::Job task,
                    const Cancellation& cancellation) const;

  // As Run, for a task of PostPlanning: it never waits. See Engine::Submit for the other arguments.
  void Start(GraphCall call, const Cancellation& cancellation, GraphDone done) const;

  const PlanCache& plans() const { return plans_; }

 private:
  // Null if it has failed, and called `done`.
  std::shared_ptr<GraphRun> Prepare(GraphCall call, const Cancellation& cancellation,
                                    GraphDone done, int64_t& cost) const;
  // One of the graph's operators that run in another process, if it has any.
  std::shared_ptr<const Op> IsolatedOpOf(const Graph& graph) const;

  const Engine& engine_;
  const NamedGraphs named_graphs_;
  mutable PlanCache plans_;
};

}  // namespace opserve
