#include "server/model/model_engine.h"

#include "core/exec/done.h"
#include "core/status.h"
#include "core/text/text.h"
#include "server/engine/call_memory.h"
#include "server/model/import/graph_import.h"
#include "server/model/key_writer.h"
#include "server/model/signature.h"

namespace opserve {
namespace {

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

// Every other key starts with an id, which is never 0.
std::string KeyOfInline(const Graph& graph, std::span<const Tensor> sources) {
  KeyWriter key;
  key.Add(uint64_t{0});
  key.Add(graph.nodes.size());
  for (const GraphNode& node : graph.nodes) {
    key.Add(node.name);
    key.Add(node.op_type);
    key.Add(node.inputs);
    key.Add(node.attrs);
    key.Add(node.outputs);
    key.Add(node.origin);
  }
  key.Add(graph.outputs);
  for (const Tensor& source : sources) key.Add(source.name);
  return std::move(key).Finish();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Model>> ModelEngine::Find(const std::string& name,
                                                               int64_t version) const {
  OPSERVE_ASSIGN_OR_RETURN(const ServedModel* const served, FindServed(models_, name, version));
  return served->model;
}

// Its constants are inputs like the others, since the next request may bring other values.
absl::StatusOr<ModelEngine::Bound> ModelEngine::BindInline(const Graph& graph,
                                                           std::vector<Tensor> inputs,
                                                           InputValues values,
                                                           const Cancellation& cancellation) const {
  OPSERVE_RETURN_IF_ERROR(CheckDeclarations(graph.inputs));
  OPSERVE_ASSIGN_OR_RETURN(inputs, BindInputs(graph.inputs, std::move(inputs), values));
  for (const Tensor& constant : graph.constants) {
    OPSERVE_RETURN_IF_ERROR(CheckSource("constant", values, inputs.emplace_back(constant)));
  }
  std::string key = KeyOfInline(graph, inputs);
  std::shared_ptr<const Model> model = plans_->Find<Model>(key);
  if (model == nullptr) {
    OPSERVE_ASSIGN_OR_RETURN(ImportedGraph imported,
                             ImportInlineGraph(graph, inputs, models_, engine_, cancellation));
    model = std::make_shared<const Model>(Compile(std::move(imported), engine_, cancellation));
    OPSERVE_ASSIGN_OR_RETURN(model, plans_->Keep(std::move(key), model, model->heap_bytes));
  }
  return Bound{std::move(model), std::move(inputs)};
}

absl::StatusOr<std::shared_ptr<const Model>> ModelEngine::VariantFor(
    std::shared_ptr<const Model> model, std::span<const Tensor> inputs,
    const Cancellation& cancellation) const {
  std::set<std::string> fed;
  for (const Tensor& input : inputs) {
    if (model->feedable.contains(input.name)) fed.insert(input.name);
  }
  if (fed.empty()) return model;
  KeyWriter writer;
  writer.Add(model->id);
  writer.Add('v');
  for (const std::string& name : fed) writer.Add(name);
  std::string key = std::move(writer).Finish();
  if (auto variant = plans_->Find<Model>(key)) return variant;
  OPSERVE_ASSIGN_OR_RETURN(Model variant, model->make_variant(engine_, fed, cancellation));
  const size_t bytes = variant.heap_bytes;
  return plans_->Keep(std::move(key), std::make_shared<const Model>(std::move(variant)), bytes);
}

absl::StatusOr<ModelEngine::Bound> ModelEngine::Bind(GraphCall call, InputValues values,
                                                     const Cancellation& cancellation) const {
  OPSERVE_RETURN_IF_ERROR(cancellation.Check());
  if (call.graph != nullptr)
    return BindInline(*call.graph, std::move(call.inputs), values, cancellation);
  OPSERVE_ASSIGN_OR_RETURN(const ServedModel* const served,
                           FindServed(models_, call.graph_name, call.graph_version));
  OPSERVE_ASSIGN_OR_RETURN(auto model, VariantFor(served->model, call.inputs, cancellation));
  OPSERVE_ASSIGN_OR_RETURN(auto inputs, model->Bind(std::move(call.inputs), values));
  return Bound{std::move(model), std::move(inputs), served->about.version};
}

absl::StatusOr<GraphShapes> ModelEngine::Infer(GraphCall call,
                                               const Cancellation& cancellation) const {
  if (call.graph == nullptr)
    OPSERVE_RETURN_IF_ERROR(Find(call.graph_name, call.graph_version).status());
  const std::string name = call.graph_name;
  absl::StatusOr<GraphShapes> shapes = UnlessOutOfMemory([&]() -> absl::StatusOr<GraphShapes> {
    OPSERVE_ASSIGN_OR_RETURN(const Bound bound,
                             Bind(std::move(call), InputValues::kOptional, cancellation));
    OPSERVE_ASSIGN_OR_RETURN(GraphShapes found,
                             bound.model->Infer(bound.inputs, engine_, cancellation));
    const std::vector<DType>& stated = bound.model->outline.stated_output_dtypes;
    for (size_t i = 0; i < stated.size(); ++i) {
      if (found.outputs[i].dtype == DType::kUndefined) found.outputs[i].dtype = stated[i];
    }
    return found;
  });
  if (!shapes.ok()) return InGraph(name, shapes.status());
  return shapes;
}

absl::Status ModelEngine::CheckAhead(const Model& model, std::span<const Tensor> inputs,
                                     const Cancellation& cancellation) const {
  KeyWriter writer;
  writer.Add(model.id);
  writer.Add('c');
  for (const Tensor& input : inputs) writer.AddDescription(input);
  std::string key = std::move(writer).Finish();
  if (plans_->Find<bool>(key) != nullptr) return absl::OkStatus();
  OPSERVE_RETURN_IF_ERROR(
      ir::Inference(engine_, cancellation).ValuesOf(model.outline.graph, inputs).status());
  return plans_->Keep(std::move(key), std::make_shared<const bool>(true), 0).status();
}

ModelEngine::Planning ModelEngine::PlanningOf(const GraphCall& call) const {
  constexpr int64_t kCostOfImportingANode = int64_t{1} << 14;
  if (call.graph == nullptr)
    return {(*Find(call.graph_name, call.graph_version))->isolated_op.get()};
  Planning planning = {.cost = std::ssize(call.graph->nodes) * kCostOfImportingANode};
  for (const GraphNode& node : call.graph->nodes) {
    if (engine_.registry().Contains(node.op_type)) {
      const Op* const op = engine_.registry().Find(node.op_type)->get();
      if (op->waiting_threads() != nullptr) planning.isolated_op = op;
    } else if (const auto called = models_.find(node.op_type); called != models_.end()) {
      for (const auto& [version, served] : called->second) {
        if (served.model->isolated_op) planning.isolated_op = served.model->isolated_op.get();
      }
      const Graph& inner = NewestOf(called->second).model->description();
      planning.cost += std::ssize(inner.nodes) * kCostOfImportingANode;
    }
  }
  return planning;
}

absl::Status ModelEngine::Prepare(GraphCall call, const Cancellation& cancellation,
                                  Prepared& prepared) const {
  const bool times_nodes = call.time_nodes;
  OPSERVE_ASSIGN_OR_RETURN(Bound bound,
                           Bind(std::move(call), InputValues::kRequired, cancellation));
  const Model& model = *bound.model;
  std::vector<Tensor> shown;  // To shape functions, if all nodes have to be checked.
  for (Tensor& input : bound.inputs) {
    if (!input.data.IsAligned()) {
      OPSERVE_RETURN_IF_ERROR(MoveData(input, engine_.allocator(), engine_.pool()));
    }
    if (model.outline.checks_ahead) shown.push_back(input);
  }
  prepared.model = bound.model;
  prepared.version = bound.version;
  prepared.disagreement = DisagreementOn(model.outline.named_dims, bound.inputs);
  prepared.run = std::make_shared<ProgramRun>(engine_, *plans_, *lockstep_, model.program,
                                              std::move(bound.inputs), cancellation);
  if (times_nodes) prepared.run->log().TimeNodes(model.outline.node_names);
  if (!model.outline.checks_ahead) return absl::OkStatus();
  OPSERVE_ASSIGN_OR_RETURN(const bool is_all_planned, prepared.run->PlansAhead());
  return is_all_planned && !model.has_unused_nodes ? absl::OkStatus()
                                                   : CheckAhead(model, shown, cancellation);
}

void ModelEngine::StartWithin(int64_t cost, GraphCall call, const Cancellation& cancellation,
                              GraphDone done, std::vector<StepTime>* steps) const {
  const std::string name = call.graph_name;
  Prepared prepared;
  const absl::Status status =
      UnlessOutOfMemory([&] { return Prepare(std::move(call), cancellation, prepared); });
  if (!status.ok()) {
    prepared = {};
    return done(InGraph(name, status));
  }
  if (steps != nullptr) prepared.run->log().TimeSteps(prepared.model->outline.node_names, *steps);
  prepared.run->Start(cost, [name, version = prepared.version, model = std::move(prepared.model),
                             disagreement = std::move(prepared.disagreement),
                             done = std::move(done)](absl::StatusOr<GraphResult> result) mutable {
    for (size_t i = 0; result.ok() && i < result->outputs.size(); ++i) {
      result->outputs[i].name = model->description().outputs[i];
    }
    if (result.ok()) result->stats.graph_version = version;
    model.reset();
    if (absl::IsInvalidArgument(result.status()) && !disagreement.empty()) {
      result = InvalidArgument(result.status().message(), "; ", disagreement);
    }
    done(result.ok() ? std::move(result) : InGraph(name, result.status()));
  });
}

void ModelEngine::Start(GraphCall call, Planning planning, const Cancellation& cancellation,
                        GraphDone done) const {
  // A plugin's threads are for waiting.
  const int64_t cost = planning.isolated_op ? 0 : WorkerPool::MostCostInLaneOf(planning.cost);
  StartWithin(cost, std::move(call), cancellation, std::move(done));
}

absl::StatusOr<GraphResult> ModelEngine::Run(GraphCall call, const Cancellation& cancellation,
                                             std::vector<StepTime>* steps) const {
  if (call.graph == nullptr)
    OPSERVE_RETURN_IF_ERROR(Find(call.graph_name, call.graph_version).status());
  return Await<GraphResult>([&](GraphDone done) {
    StartWithin(INT64_MAX, std::move(call), cancellation, std::move(done), steps);
  });
}

}  // namespace opserve
