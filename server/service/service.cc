#include "server/service/service.h"

#include "core/status.h"

namespace opserve {
namespace {

// More would hold up the other clients of the thread on which a call arrives.
constexpr size_t kMostBytesCopiedOnArrival = size_t{2} << 20;

int64_t CostToCopy(size_t bytes) { return static_cast<int64_t>(bytes / 2); }

// Keeps `held` alive until the call is over.
template <typename Result, typename... Held>
Done<Result> Holding(Done<Result> done, Held... held) {
  return [done = std::move(done), ... held = std::move(held)](
             absl::StatusOr<Result> result) mutable { done(std::move(result)); };
}

// Adds the resident tensors that a call both reads and replaces.
void AddUpdated(const LateValues& read, const KeptOutputs& keep, UpdateTurns::Names& updated) {
  UpdateTurns::Names kept;
  for (const auto& [output, name] : keep.names) kept.insert(name);
  for (const LateValues::Resident& resident : read.residents()) {
    if (kept.contains(resident.name)) updated.insert(resident.name);
  }
}

}  // namespace

Service::Service(std::shared_ptr<const Snapshot> snapshot)
    : pool_(snapshot->engine.pool()),
      allocator_(snapshot->engine.allocator()),
      turns_(pool_, snapshot->engine.max_queued()),
      snapshot_(std::move(snapshot)) {}

void Service::TendWaitingCalls() {
  pool_.RelieveStalledLanes();
  turns_.Advance();
  pool_.HurryCancelledTasks();
}

std::shared_ptr<const Snapshot> Service::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

void Service::Replace(std::shared_ptr<const Snapshot> snapshot) {
  const std::lock_guard lock(mutex_);
  plans_reused_before_ += snapshot_->models.plans().usage().reused_plans;
  snapshot_.swap(snapshot);
  last_reload_ = {std::chrono::system_clock::now(), ""};
}

void Service::NoteFailedReload(const absl::Status& failure) {
  const std::lock_guard lock(mutex_);
  last_reload_ = {std::chrono::system_clock::now(), std::string(failure.message())};
}

std::optional<ReloadOutcome> Service::last_reload() const {
  const std::lock_guard lock(mutex_);
  return last_reload_;
}

size_t Service::CountReusedPlans() const {
  const std::lock_guard lock(mutex_);
  return plans_reused_before_ + snapshot_->models.plans().usage().reused_plans;
}

absl::Status Service::FindResidents(OpCall& call, const LateValues& late) const {
  return WithContext(call.op_type, residents_.Fill("input", late, call.inputs));
}

template <typename Request, typename Result>
void Service::StartAndKeep(Request request, UpdateTurns::Names updated, std::string context,
                           const Cancellation& cancellation, Done<Result> done) {
  auto start = [this, request = std::move(request), updated, context = std::move(context),
                &cancellation, queued = Clock::now(),
                done = std::move(done)](absl::StatusOr<UpdateTurns::Turn> turn) mutable {
    if (!turn.ok()) return done(turn.status());
    auto keep = [this, keep = request.keep, read = residents_.VersionsOf(updated),
                 turn = *std::move(turn), context, waited = Clock::now() - queued,
                 done = std::move(done)](absl::StatusOr<Result> result) mutable {
      if (result.ok()) {
        result->stats.queue_ns += std::chrono::nanoseconds(waited).count();
        const absl::Status kept = residents_.Keep(keep, read, result->outputs, allocator_, pool_);
        if (!kept.ok()) result = context.empty() ? kept : WithContext(context, kept);
      }
      turn.reset();
      done(std::move(result));
    };
    Start(std::move(request), cancellation, Done<Result>(std::move(keep)));
  };
  turns_.Await(std::move(updated), cancellation, std::move(start));
}

void Service::Run(OpRequest request, const Cancellation& cancellation, Done<OpResult> done) {
  if (request.keep.names.empty()) return Start(std::move(request), cancellation, std::move(done));
  UpdateTurns::Names updated;
  AddUpdated(request.late_inputs, request.keep, updated);
  std::string op_type = request.call.op_type;
  StartAndKeep(std::move(request), std::move(updated), std::move(op_type), cancellation,
               std::move(done));
}

void Service::Start(OpRequest request, const Cancellation& cancellation,
                    Done<OpResult> done) const {
  OpCall& call = request.call;
  LateValues& late = request.late_inputs;
  if (absl::Status found = FindResidents(call, late); !found.ok()) return done(std::move(found));

  const std::shared_ptr<const Snapshot> served = snapshot();
  done = Holding(std::move(done), served, std::move(request.reservation));

  const size_t bytes = late.bytes_to_copy();
  if (bytes <= kMostBytesCopiedOnArrival && request.keep.names.empty()) {
    late.CopyPayloads(call.inputs);
    return served->engine.Submit(std::move(call), cancellation, std::move(done));
  }
  const std::string op_type = call.op_type;
  auto load = [this, call = std::move(call),
               late = std::move(late)](Allocator& memory) mutable -> absl::StatusOr<OpCall> {
    OPSERVE_RETURN_IF_ERROR(late.Redirect(call.inputs, memory));
    late.CopyPayloads(call.inputs, &pool_);
    return std::move(call);
  };
  served->engine.SubmitToLoad(op_type, CostToCopy(bytes), std::move(load), cancellation,
                              std::move(done));
}

void Service::Infer(OpRequest request, const Cancellation& cancellation,
                    Done<std::vector<Tensor>> done) const {
  std::shared_ptr<const Snapshot> served = snapshot();
  const Engine& engine = served->engine;
  if (absl::Status found = FindResidents(request.call, request.late_inputs); !found.ok()) {
    return done(std::move(found));
  }
  const absl::StatusOr<std::shared_ptr<const Op>> op = engine.registry().Find(request.call.op_type);
  if (!op.ok()) return done(op.status());

  // A shape function may take any time.
  const int64_t cost = CostToCopy(request.late_inputs.bytes_to_copy());
  auto infer = [served, request = std::move(request), &cancellation,
                done = std::move(done)](const absl::Status& admitted) mutable {
    if (!admitted.ok()) return done(admitted);
    request.late_inputs.CopyPayloads(request.call.inputs);
    done(served->engine.Infer(std::move(request.call), cancellation));
  };
  engine.Post(op->get(), cost, std::move(infer), cancellation);
}

absl::Status Service::Validate(const OpRequest& request) const {
  OpCall call = request.call;
  OPSERVE_RETURN_IF_ERROR(FindResidents(call, request.late_inputs));
  return snapshot()->engine.Validate(call);
}

std::vector<OpSummary> Service::ListOps() const {
  const std::shared_ptr<const Snapshot> served = snapshot();
  std::vector<OpSummary> summaries;
  for (const std::shared_ptr<const Op>& op : served->engine.registry().ops()) {
    summaries.push_back({op->prototype().op_type, op->prototype().Summary()});
  }
  return summaries;
}

absl::StatusOr<Prototype> Service::DescribeOp(const std::string& op_type) const {
  OPSERVE_ASSIGN_OR_RETURN(const auto op, snapshot()->engine.registry().Find(op_type));
  return op->prototype();
}

void Service::LoadForPlanning(const Snapshot& served, GraphRequest request,
                              const Cancellation& cancellation, Use use) const {
  GraphCall& call = request.call;
  const absl::Status found = [&]() -> absl::Status {
    OPSERVE_RETURN_IF_ERROR(residents_.Fill("input", request.late_inputs, call.inputs));
    if (const std::shared_ptr<Graph>& graph = request.unfinished_graph) {
      OPSERVE_RETURN_IF_ERROR(
          residents_.Fill("constant", request.late_constants, graph->constants));
      call.graph = graph;
    }
    if (call.graph != nullptr) return ResidentTensors::CheckKeep(request.keep, call.graph->outputs);
    OPSERVE_ASSIGN_OR_RETURN(const auto model,
                             served.models.Find(call.graph_name, call.graph_version));
    return ResidentTensors::CheckKeep(request.keep, model->description().outputs);
  }();
  if (!found.ok()) return use(found, {});

  ModelEngine::Planning planning = served.models.PlanningOf(call);
  planning.cost +=
      CostToCopy(request.late_inputs.bytes_to_copy() + request.late_constants.bytes_to_copy());
  auto load = [this, request = std::move(request), planning,
               use = std::move(use)](const absl::Status& admitted) mutable {
    if (!admitted.ok()) return use(admitted, planning);
    request.late_inputs.CopyPayloads(request.call.inputs, &pool_);
    if (const std::shared_ptr<Graph> graph = std::move(request.unfinished_graph)) {
      request.late_constants.CopyPayloads(graph->constants, &pool_);
    }
    use(std::move(request.call), planning);
  };
  served.engine.Post(planning.isolated_op, planning.cost, std::move(load), cancellation);
}

absl::StatusOr<std::vector<StepTime>> Service::ProfileGraph(
    GraphCall call, const Cancellation& cancellation) const {
  std::vector<StepTime> steps;
  OPSERVE_RETURN_IF_ERROR(snapshot()->models.Run(std::move(call), cancellation, &steps).status());
  return steps;
}

void Service::RunGraph(GraphRequest request, const Cancellation& cancellation,
                       Done<GraphResult> done) {
  if (request.keep.names.empty()) return Start(std::move(request), cancellation, std::move(done));
  UpdateTurns::Names updated;
  AddUpdated(request.late_inputs, request.keep, updated);
  AddUpdated(request.late_constants, request.keep, updated);
  StartAndKeep(std::move(request), std::move(updated), "", cancellation, std::move(done));
}

void Service::Start(GraphRequest request, const Cancellation& cancellation,
                    Done<GraphResult> done) const {
  const std::shared_ptr<const Snapshot> served = snapshot();
  auto finish = [served, queued = Clock::now(),
                 done = std::move(done)](absl::StatusOr<GraphResult> result) mutable {
    if (result.ok()) {
      CallStats& stats = result->stats;
      stats.queue_ns = std::chrono::nanoseconds(Clock::now() - queued).count() - stats.compute_ns;
    }
    done(std::move(result));
  };
  auto start = [served, &cancellation, finish = std::move(finish)](
                   absl::StatusOr<GraphCall> call, ModelEngine::Planning planning) mutable {
    if (!call.ok()) return finish(call.status());
    served->models.Start(*std::move(call), planning, cancellation, std::move(finish));
  };
  LoadForPlanning(*served, std::move(request), cancellation, std::move(start));
}

void Service::InferGraph(GraphRequest request, const Cancellation& cancellation,
                         Done<GraphShapes> done) const {
  const std::shared_ptr<const Snapshot> served = snapshot();
  auto infer = [served, &cancellation, done = std::move(done)](
                   absl::StatusOr<GraphCall> call, ModelEngine::Planning /*planning*/) mutable {
    done(call.ok() ? served->models.Infer(*std::move(call), cancellation) : call.status());
  };
  LoadForPlanning(*served, std::move(request), cancellation, std::move(infer));
}

std::vector<GraphSummary> Service::ListGraphs() const {
  const std::shared_ptr<const Snapshot> served = snapshot();
  std::vector<GraphSummary> summaries;
  for (const auto& [name, versions] : served->models.models()) {
    summaries.push_back({name, NewestOf(versions).model->description().Summary()});
    for (const auto& [version, each] : versions) summaries.back().versions.push_back(each.about);
  }
  return summaries;
}

absl::StatusOr<Graph> Service::DescribeGraph(const std::string& name, int64_t version) const {
  OPSERVE_ASSIGN_OR_RETURN(const auto model, snapshot()->models.Find(name, version));
  return model->description();
}

void Service::PutRows(Tensor rows, std::optional<uint64_t> first_row,
                      const Cancellation& cancellation, Done<ResidentTensor> done) {
  UpdateTurns::Names updated = {rows.name};
  auto start = [this, rows = std::move(rows), first_row, &cancellation,
                done = std::move(done)](absl::StatusOr<UpdateTurns::Turn> turn) mutable {
    if (!turn.ok()) return done(turn.status());
    const int64_t cost = CostToCopy(rows.data.size());
    auto put = [this, rows = std::move(rows), first_row, &cancellation, turn = *std::move(turn),
                done = std::move(done)]() mutable {
      const absl::Status wanted = cancellation.Check();
      absl::StatusOr<ResidentTensor> whole =
          wanted.ok() ? residents_.PutRows(rows, first_row, allocator_, pool_) : wanted;
      rows = {};
      turn.reset();
      done(std::move(whole));
    };
    pool_.Post(cost, std::move(put), &cancellation);
  };
  turns_.Await(std::move(updated), cancellation, std::move(start));
}

}  // namespace opserve
