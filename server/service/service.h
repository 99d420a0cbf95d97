#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/exec/done.h"
#include "core/exec/requests.h"
#include "core/summaries.h"
#include "server/service/resident_tensors.h"
#include "server/service/snapshot.h"
#include "server/service/update_turns.h"

namespace opserve {

// What opserve does, on core's types, for every protocol and for the CLI alike. Thread-safe.
//
// No method blocks for long. One that takes a `done` calls it once, on this thread or another, and
// its `cancellation` must live until then.
class Service {
 public:
  explicit Service(std::shared_ptr<const Snapshot> snapshot);

  std::shared_ptr<const Snapshot> snapshot() const;
  // REQUIRES: it has the pool and the allocator of the first.
  void Replace(std::shared_ptr<const Snapshot> snapshot);
  // For a reload that failed, and so replaces nothing.
  void NoteFailedReload(const absl::Status& failure);
  // Nothing before the first.
  std::optional<ReloadOutcome> last_reload() const;

  void Run(OpRequest request, const Cancellation& cancellation, Done<OpResult> done);
  void Infer(OpRequest request, const Cancellation& cancellation,
             Done<std::vector<Tensor>> done) const;
  // Checks a call against its prototype without reading its inputs, which may still be arriving.
  absl::Status Validate(const OpRequest& request) const;
  std::vector<OpSummary> ListOps() const;
  absl::StatusOr<Prototype> DescribeOp(const std::string& op_type) const;

  void RunGraph(GraphRequest request, const Cancellation& cancellation, Done<GraphResult> done);
  // Runs it, and waits for the times of its steps.
  absl::StatusOr<std::vector<StepTime>> ProfileGraph(GraphCall call,
                                                     const Cancellation& cancellation) const;
  void InferGraph(GraphRequest request, const Cancellation& cancellation,
                  Done<GraphShapes> done) const;
  std::vector<GraphSummary> ListGraphs() const;
  // Its constants have no data.
  absl::StatusOr<Graph> DescribeGraph(const std::string& name, int64_t version) const;

  // As ResidentTensors::PutRows, in its turn among the tensor's updates.
  void PutRows(Tensor rows, std::optional<uint64_t> first_row, const Cancellation& cancellation,
               Done<ResidentTensor> done);
  ResidentTensors& residents() { return residents_; }
  const ResidentTensors& residents() const { return residents_; }

  // Runs of graphs that found their plan, in this snapshot and in earlier ones.
  size_t CountReusedPlans() const;

  // Looks after the calls that wait: ends cancelled ones, and lets none starve. Call it several
  // times a second while there are calls.
  void TendWaitingCalls();

  // Requests' tensors come from here.
  Allocator& allocator() const { return allocator_; }
  const WorkerPool& pool() const { return pool_; }

 private:
  // As Run and RunGraph, but they keep nothing.
  void Start(OpRequest request, const Cancellation& cancellation, Done<OpResult> done) const;
  void Start(GraphRequest request, const Cancellation& cancellation, Done<GraphResult> done) const;
  // Starts a call in its turn, and keeps its outputs. A failure to keep starts with `context`.
  template <typename Request, typename Result>
  void StartAndKeep(Request request, UpdateTurns::Names updated, std::string context,
                    const Cancellation& cancellation, Done<Result> done);

  // Calls `use` with the whole call, on a thread where planning may take its time.
  using Use = absl::AnyInvocable<void(absl::StatusOr<GraphCall>, ModelEngine::Planning)>;
  void LoadForPlanning(const Snapshot& served, GraphRequest request,
                       const Cancellation& cancellation, Use use) const;
  absl::Status FindResidents(OpCall& call, const LateValues& late) const;

  WorkerPool& pool_;
  Allocator& allocator_;
  ResidentTensors residents_;
  UpdateTurns turns_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
  size_t plans_reused_before_ = 0;
  std::optional<ReloadOutcome> last_reload_;
};

}  // namespace opserve
