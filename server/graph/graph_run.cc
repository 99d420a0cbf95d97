#include "server/graph/graph_run.h"

#include <algorithm>
#include <utility>

#include "core/status.h"

namespace opserve {
namespace {

bool LooksTheSame(const Tensor& planned, const Tensor& actual) {
  return planned.dtype == actual.dtype && planned.shape == actual.shape &&
         planned.format == actual.format;
}

}  // namespace

GraphRun::GraphRun(const Engine& engine, GraphCall call, std::shared_ptr<const Plan> plan,
                   std::vector<Tensor> sources, const Cancellation& cancellation, GraphDone done)
    : engine_(engine),
      cancellation_(cancellation),
      times_nodes_(call.time_nodes),
      graph_(std::move(call.graph)),
      plan_(std::move(plan)),
      done_(std::move(done)),
      tensors_(std::move(sources)),
      uses_left_(plan_->use_counts) {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (uses_left_[i] == 0) tensors_[i] = {};
  }
  tensors_.resize(uses_left_.size());
  for (const Step& step : plan_->steps) {
    if (step.awaited == 0) ready_.push(awaited_.size());
    awaited_.push_back(step.awaited);
  }
}

void GraphRun::Start() {
  start_ = Clock::now();
  Drive();
}

// Steps in other processes are limited as those on the pool are, or a wide graph would begin all
// its branches at once, and fill a plugin's queue.
bool GraphRun::CanBeginStep() const {
  if (!failure_.ok() || ready_.empty()) return false;
  const bool is_isolated = plan_->steps[ready_.top()].op->waiting_threads() != nullptr;
  return !is_isolated || running_isolated_ < engine_.pool().threads();
}

void GraphRun::Drive() {
  Lock lock(mutex_);
  while (CanBeginStep()) {
    const Step& step = plan_->steps[ready_.top()];
    ready_.pop();
    ++running_;
    std::vector<Tensor> inputs;
    inputs.reserve(step.inputs.size());
    for (const size_t input : step.inputs) inputs.push_back(Use(input));
    if (step.op->waiting_threads() != nullptr) {
      RunIsolated(step, std::move(inputs));
      continue;
    }
    if (step.cost >= kCostWorthAThread) AddDriverIfUseful(/*is_busy=*/true);
    lock.unlock();
    const Clock::time_point start = Clock::now();
    absl::StatusOr<OpResult> result = Compute(step, std::move(inputs));
    lock.lock();
    End(step, start, std::move(result));
  }
  --drivers_;
  FinishIfOver(std::move(lock));
}

absl::StatusOr<OpResult> GraphRun::Compute(const Step& step, std::vector<Tensor> inputs) const {
  absl::StatusOr<PreparedCall> call;
  if (step.inferred && std::ranges::equal(step.inferred->inputs.tensors, inputs, LooksTheSame)) {
    BoundCall bound = *step.inferred;
    for (size_t i = 0; i < inputs.size(); ++i)
      bound.inputs.tensors[i].data = std::move(inputs[i].data);
    call = engine_.Prepare(step.op, std::move(bound), cancellation_);
  } else {
    call = engine_.Prepare(step.op, CallOf(graph_->nodes[step.node], step, std::move(inputs)),
                           cancellation_);
  }
  if (!call.ok()) return call.status();
  return engine_.Execute(*std::move(call), cancellation_);
}

// On the plugin's own threads, so that a hang takes no compute thread. REQUIRES: `mutex_`.
void GraphRun::RunIsolated(const Step& step, std::vector<Tensor> inputs) {
  auto run = [self = shared_from_this(), &step, inputs = std::move(inputs)]() mutable {
    const Clock::time_point start = Clock::now();
    absl::StatusOr<OpResult> result = self->Compute(step, std::move(inputs));
    Lock lock(self->mutex_);
    --self->running_isolated_;
    self->End(step, start, std::move(result));
    self->AddDriverIfUseful(/*is_busy=*/false);
    self->FinishIfOver(std::move(lock));
  };
  if (const absl::Status room = engine_.CheckQueueRoom(step.op.get()); !room.ok()) {
    return End(step, Clock::now(), room);
  }
  engine_.Enqueue(step.op.get(), step.cost, std::move(run), cancellation_);
  ++running_isolated_;
}

// The last user gets the only copy, which a plugin may then write to.
Tensor GraphRun::Use(size_t tensor) {
  return --uses_left_[tensor] == 0 ? std::move(tensors_[tensor]) : tensors_[tensor];
}

void GraphRun::End(const Step& step, Clock::time_point start, absl::StatusOr<OpResult> result) {
  --running_;
  const GraphNode& node = graph_->nodes[step.node];
  if (result.ok() && result->outputs.size() != step.output_count) {
    result = Internal("the number of outputs changed after planning");
  }
  if (!result.ok()) return failure_.Update(AtNode(node, result.status()));
  for (size_t i = 0; i < step.output_count; ++i) {
    const size_t tensor = step.first_output + i;
    if (uses_left_[tensor] > 0) tensors_[tensor] = std::move(result->outputs[i]);
  }
  for (const size_t follower : step.followers) {
    if (--awaited_[follower] == 0) ready_.push(follower);
  }
  result_.stats.blocks = std::max(result_.stats.blocks, result->stats.blocks);
  if (!times_nodes_) return;
  result_.node_times.push_back(
      {node.name, std::chrono::nanoseconds(start - start_).count(), result->stats.compute_ns});
}

// `is_busy` says that this thread will come back for the next step, but not soon.
void GraphRun::AddDriverIfUseful(bool is_busy) {
  if (!CanBeginStep() || drivers_ >= engine_.pool().threads()) return;
  const Step& next = plan_->steps[ready_.top()];
  if (is_busy && next.cost < kCostWorthAThread && next.op->is_built_in()) return;
  ++drivers_;
  engine_.pool().Post(plan_->cost, [self = shared_from_this()] { self->Drive(); });
}

// A driver that is still queued then finds nothing to do.
void GraphRun::FinishIfOver(Lock lock) {
  if (done_ == nullptr || running_ > 0 || (failure_.ok() && !ready_.empty())) return;
  for (size_t i = 0; failure_.ok() && i < plan_->outputs.size(); ++i) {
    result_.outputs.push_back(Use(plan_->outputs[i]));
    result_.outputs.back().name = graph_->outputs[i];
  }
  result_.stats.compute_ns = std::chrono::nanoseconds(Clock::now() - start_).count();
  absl::StatusOr<GraphResult> result = std::move(result_);
  if (!failure_.ok()) result = failure_;
  tensors_.clear();
  graph_.reset();
  plan_.reset();
  GraphDone done = std::exchange(done_, nullptr);
  lock.unlock();
  done(std::move(result));
}

}  // namespace opserve
