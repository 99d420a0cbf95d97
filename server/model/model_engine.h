#pragma once

#include <memory>
#include <string>

#include "server/model/named_models.h"
#include "server/model/run/program_run.h"

namespace opserve {

// The way of a call to a graph or a model: find or compile, bind, plan, run. Thread-safe.
class ModelEngine {
 public:
  explicit ModelEngine(const Engine& engine, NamedModels models = {},
                       int64_t most_group_rows = Lockstep::kDefaultMostRows)
      : engine_(engine),
        models_(std::move(models)),
        plans_(PlanCache::Create(engine.allocator())),
        lockstep_(std::make_shared<Lockstep>(engine, most_group_rows)) {}

  const NamedModels& models() const { return models_; }

  // As FindServed.
  absl::StatusOr<std::shared_ptr<const Model>> Find(const std::string& name,
                                                    int64_t version = 0) const;

  // These two work on this thread, with the pool's help.
  absl::StatusOr<GraphShapes> Infer(GraphCall call,
                                    const Cancellation& cancellation = Cancellation()) const;
  // Any `steps` gains those of the call.
  absl::StatusOr<GraphResult> Run(GraphCall call, const Cancellation& cancellation = Cancellation(),
                                  std::vector<StepTime>* steps = nullptr) const;

  // Where planning a call may block, and what that may cost.
  struct Planning {
    const Op* isolated_op = nullptr;
    int64_t cost = 0;
  };
  // REQUIRES: the call has a graph, or names a model that there is; likewise for Start.
  Planning PlanningOf(const GraphCall& call) const;

  // As Run, in a task that was posted for `planning`: it never waits. See Engine::Submit for the
  // other arguments.
  void Start(GraphCall call, Planning planning, const Cancellation& cancellation,
             GraphDone done) const;

  const PlanCache& plans() const { return *plans_; }

 private:
  struct Bound {
    std::shared_ptr<const Model> model;
    std::vector<Tensor> inputs;  // In its order.
    int64_t version = 0;
  };

  struct Prepared {
    std::shared_ptr<const Model> model;
    std::shared_ptr<ProgramRun> run;
    int64_t version = 0;
    std::string disagreement = {};  // Of its inputs, which may be why a node refuses.
  };

  absl::Status Prepare(GraphCall call, const Cancellation& cancellation, Prepared& prepared) const;
  absl::StatusOr<Bound> Bind(GraphCall call, InputValues values,
                             const Cancellation& cancellation) const;
  absl::StatusOr<Bound> BindInline(const Graph& graph, std::vector<Tensor> inputs,
                                   InputValues values, const Cancellation& cancellation) const;
  absl::StatusOr<std::shared_ptr<const Model>> VariantFor(std::shared_ptr<const Model> model,
                                                          std::span<const Tensor> inputs,
                                                          const Cancellation& cancellation) const;
  absl::Status CheckAhead(const Model& model, std::span<const Tensor> inputs,
                          const Cancellation& cancellation) const;
  void StartWithin(int64_t cost, GraphCall call, const Cancellation& cancellation, GraphDone done,
                   std::vector<StepTime>* steps = nullptr) const;

  const Engine& engine_;
  const NamedModels models_;
  const std::shared_ptr<PlanCache> plans_;
  const std::shared_ptr<Lockstep> lockstep_;
};

}  // namespace opserve
