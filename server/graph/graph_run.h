#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <queue>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "server/graph/plan.h"

namespace opserve {

using GraphDone = absl::AnyInvocable<void(absl::StatusOr<GraphResult>)>;

// One run of a plan. Threads take the steps whose inputs are ready, the earliest first, and none
// ever waits for another. A tensor is freed once its last user has ended.
class GraphRun : public std::enable_shared_from_this<GraphRun> {
 public:
  // `done` is called once, when no step is running; `cancellation` must live until then.
  GraphRun(const Engine& engine, GraphCall call, std::shared_ptr<const Plan> plan,
           std::vector<Tensor> sources, const Cancellation& cancellation, GraphDone done);

  // Runs steps on this thread for as long as one is ready. Call it once.
  void Start();

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Drive();
  absl::StatusOr<OpResult> Compute(const Step& step, std::vector<Tensor> inputs) const;
  void RunIsolated(const Step& step, std::vector<Tensor> inputs);

  // These need `mutex_`.
  bool CanBeginStep() const;
  Tensor Use(size_t tensor);
  void End(const Step& step, Clock::time_point start, absl::StatusOr<OpResult> result);
  void AddDriverIfUseful(bool is_busy);
  void FinishIfOver(Lock lock);

  const Engine& engine_;
  const Cancellation& cancellation_;
  const bool times_nodes_;
  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const Plan> plan_;
  Clock::time_point start_;

  std::mutex mutex_;
  GraphDone done_;  // Null once called.
  std::vector<Tensor> tensors_;
  std::vector<size_t> uses_left_;
  std::vector<size_t> awaited_;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready_;
  int drivers_ = 1;  // Threads in Drive, or queued for it.
  int running_ = 0;
  int running_isolated_ = 0;
  absl::Status failure_;
  GraphResult result_;
};

}  // namespace opserve
