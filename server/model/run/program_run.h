#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>

#include "core/exec/done.h"
#include "core/graph.h"
#include "server/model/run/frame.h"
#include "server/model/run/lockstep.h"

namespace opserve {

using GraphDone = Done<GraphResult>;

// One call's way through a program. It never waits: where other processes compute, it joins a
// group, or its work outgrows its lane of the pool, it leaves the thread, and another takes it up.
class ProgramRun : public std::enable_shared_from_this<ProgramRun> {
 public:
  ProgramRun(const Engine& engine, PlanCache& cache, Lockstep& lockstep,
             std::shared_ptr<const Program> program, std::vector<Tensor> inputs,
             const Cancellation& cancellation);

  StepLog& log() { return log_; }

  // Whether one plan takes the whole program, so that all is checked before any step runs.
  absl::StatusOr<bool> PlansAhead();

  // Call it once. This thread is good for work of up to `cost`. `done` is called once, when nothing
  // is running; the cancellation must live until then.
  void Start(int64_t cost, GraphDone done);

 private:
  enum class Progress { kGoesOn, kHasLeft };

  void Drive();
  absl::StatusOr<Progress> Advance();
  absl::StatusOr<Progress> RunBuiltIns(Frame& frame);
  absl::StatusOr<Progress> RunSteps(Frame& frame);
  absl::Status RunAlone(Frame& frame);
  Progress RunIsolated(Frame& frame);
  absl::Status EndIsolated(Frame& frame);
  absl::Status Enter(Frame& frame);
  absl::Status Iterate(Frame& frame);
  absl::Status Return();

  // Counts `cost` as spent, and says whether the run has left for a lane of longer work.
  bool LeavesFor(int64_t cost);
  void Resume();
  void GoOnAfterGroup();
  void Finish(const absl::Status& status);

  struct IsolatedCall {
    absl::StatusOr<OpResult> result;
    Clock::time_point began;
    Clock::time_point ended;
  };

  Frame::Context context_;
  GraphDone done_;
  Lockstep& lockstep_;
  StepLog log_;
  std::deque<Frame> frames_;  // The innermost last.
  std::shared_ptr<const Plan> next_plan_;
  std::optional<PlanRun> steps_;
  Lockstep::Turn turn_;
  bool has_joined_ = false;
  bool is_next_paid_for_ = false;
  int64_t cost_spent_ = 0;
  int64_t cost_allowed_ = 0;
  std::vector<IsolatedCall> isolated_;  // Of the nodes from the next on.
  std::atomic<size_t> isolated_running_ = 0;
};

}  // namespace opserve
