#include "server/model/run/program_run.h"

#include <algorithm>

#include "core/status.h"
#include "server/model/callee.h"
#include "server/model/ir/inference.h"

namespace opserve {
namespace {

absl::Status At(const ir::Node& node, const absl::Status& status) {
  return status.ok() ? status : WithContext(node.source->citation, status);
}

constexpr int64_t kMostCost = int64_t{1} << 60;

bool IsIsolated(const ir::Node& node) { return node.op && node.op->waiting_threads() != nullptr; }

// The nodes from the next on that can run side by side in other processes.
size_t CountIsolated(const Frame& frame, size_t most) {
  std::vector<ir::ValueId> pending;
  const auto is_pending = [&](ir::ValueId input) { return std::ranges::count(pending, input) > 0; };
  size_t count = 0;
  for (const auto& instruction : std::span(frame.program().code()).subspan(frame.position())) {
    const ir::Node& node = instruction.node;
    if (count == most || !IsIsolated(node) || std::ranges::any_of(node.inputs, is_pending)) break;
    pending.insert(pending.end(), node.outputs.begin(), node.outputs.end());
    ++count;
  }
  return count;
}

}  // namespace

ProgramRun::ProgramRun(const Engine& engine, PlanCache& cache, Lockstep& lockstep,
                       std::shared_ptr<const Program> program, std::vector<Tensor> inputs,
                       const Cancellation& cancellation)
    : context_{engine, cache, cancellation}, lockstep_(lockstep) {
  frames_.emplace_back(std::move(program), std::move(inputs));
}

absl::StatusOr<bool> ProgramRun::PlansAhead() {
  const Frame& frame = frames_.back();
  if (frame.is_done() || !frame.next().kernel) return frame.is_done();
  OPSERVE_ASSIGN_OR_RETURN(next_plan_, frame.FindPlan(context_));
  return next_plan_->end == frame.program().code().size();
}

void ProgramRun::Start(int64_t cost, GraphDone done) {
  done_ = std::move(done);
  cost_allowed_ = cost;
  Drive();
}

void ProgramRun::Drive() {
  absl::StatusOr<Progress> progress = Progress::kGoesOn;
  try {
    const WorkerPool::Engagement engagement(context_.engine.pool());
    while (progress.ok() && (frames_.size() > 1 || !frames_.back().is_done())) {
      progress = Advance();
      if (progress.ok() && *progress == Progress::kHasLeft) return;
    }
  } catch (const std::bad_alloc&) {
    progress = ResourceExhausted("the server ran out of memory");
  }
  absl::Status status = progress.status();
  for (size_t outer = frames_.size() - 1; !status.ok() && outer-- > 0;) {
    const ir::Node& node = frames_[outer].next().node;
    if (node.callee) status = At(node, ModelCallee::Of(node).Cite(status));
  }
  Finish(status);
}

absl::StatusOr<ProgramRun::Progress> ProgramRun::Advance() {
  constexpr int64_t kCostOfAFrame = int64_t{1} << 13;
  Frame& frame = frames_.back();
  if (frame.is_done()) {
    OPSERVE_RETURN_IF_ERROR(Return());
    return Progress::kGoesOn;
  }
  const ir::Node& node = frame.next().node;
  if (frame.next().kernel) return steps_ ? RunSteps(frame) : RunBuiltIns(frame);
  if (!isolated_.empty()) {
    OPSERVE_RETURN_IF_ERROR(EndIsolated(frame));
  } else if (IsIsolated(node)) {
    return RunIsolated(frame);
  } else if (LeavesFor(node.op ? WorkerPool::kUnknownCost : kCostOfAFrame)) {
    return Progress::kHasLeft;
  } else {
    OPSERVE_RETURN_IF_ERROR(At(node, context_.cancellation.Check()));
    OPSERVE_RETURN_IF_ERROR(node.op ? RunAlone(frame) : Enter(frame));
  }
  return Progress::kGoesOn;
}

bool ProgramRun::LeavesFor(int64_t cost) {
  if (std::exchange(is_next_paid_for_, false)) return false;
  cost_spent_ = std::min(cost_spent_ + cost, kMostCost);
  if (cost_spent_ <= cost_allowed_) return false;
  is_next_paid_for_ = true;
  Resume();
  return true;
}

void ProgramRun::Resume() {
  cost_allowed_ = WorkerPool::MostCostInLaneOf(cost_spent_);
  context_.engine.pool().Post(
      cost_spent_, [self = shared_from_this()] { self->Drive(); }, &context_.cancellation);
}

absl::StatusOr<ProgramRun::Progress> ProgramRun::RunBuiltIns(Frame& frame) {
  if (next_plan_ == nullptr) {
    OPSERVE_ASSIGN_OR_RETURN(next_plan_, frame.FindPlan(context_));
  }
  if (next_plan_->end == frame.position()) {
    if (LeavesFor(next_plan_->cost)) return Progress::kHasLeft;
    next_plan_.reset();
    OPSERVE_RETURN_IF_ERROR(RunAlone(frame));
    return Progress::kGoesOn;
  }
  std::vector<Buffer> blocks = frame.BeginPlan(*next_plan_);
  steps_.emplace(context_.engine, context_.cancellation, log_, std::move(next_plan_),
                 std::move(blocks));
  if (lockstep_.Suits(steps_->plan())) {
    // Without a turn, another thread may have the run by now.
    Lockstep::Turn turn =
        lockstep_.Join(*steps_, /*has_done_work=*/std::exchange(has_joined_, true),
                       [self = shared_from_this()] { self->GoOnAfterGroup(); });
    if (turn == nullptr) return Progress::kHasLeft;
    turn_ = std::move(turn);
  }
  return RunSteps(frame);
}

// The group's thread has the others to see to, so it is good only for ending.
void ProgramRun::GoOnAfterGroup() {
  cost_spent_ = std::min(cost_spent_ + steps_->plan().cost, kMostCost);
  cost_allowed_ = 0;
  Drive();
}

absl::StatusOr<ProgramRun::Progress> ProgramRun::RunSteps(Frame& frame) {
  if (!steps_->is_over() || is_next_paid_for_) {
    if (LeavesFor(steps_->plan().cost)) return Progress::kHasLeft;
    steps_->RunToEnd();
  }
  turn_.reset();
  OPSERVE_RETURN_IF_ERROR(steps_->status());
  frame.EndPlan(steps_->plan(), steps_->blocks());
  steps_.reset();
  return Progress::kGoesOn;
}

absl::Status ProgramRun::RunAlone(Frame& frame) {
  const ir::Node& node = frame.next().node;
  const Clock::time_point began = log_.NowIfTimed();
  absl::StatusOr<OpResult> result = context_.engine.Run(
      node.op, ir::CallOf(node, frame.TakeInputs(frame.position())), context_.cancellation);
  if (!result.ok()) return At(node, result.status());
  log_.Record(node, nullptr, began, log_.NowIfTimed(), result->stats.blocks);
  return At(node, frame.EndNode(std::move(result->outputs)));
}

// On the plugins' own threads, so that a hang takes no compute thread.
ProgramRun::Progress ProgramRun::RunIsolated(Frame& frame) {
  const size_t count = CountIsolated(frame, context_.engine.pool().threads());
  isolated_.resize(count);
  isolated_running_ = count;
  std::vector<std::pair<const Op*, Engine::Job>> jobs;
  for (size_t i = 0; i < count; ++i) {
    const ir::Node& node = frame.program().code()[frame.position() + i].node;
    auto job = [self = shared_from_this(), &ended = isolated_[i], &node,
                call = ir::CallOf(node, frame.TakeInputs(frame.position() + i))](
                   const absl::Status& admitted) mutable {
      const Frame::Context& context = self->context_;
      ended.began = Clock::now();
      ended.result = admitted.ok()
                         ? context.engine.Run(node.op, std::move(call), context.cancellation)
                         : admitted;
      ended.ended = Clock::now();
      call = {};
      if (--self->isolated_running_ == 0) self->Resume();
    };
    jobs.emplace_back(node.op.get(), std::move(job));
  }
  // Once the last is posted, another thread may have the run.
  const Frame::Context context = context_;
  for (auto& [op, job] : jobs) context.engine.Post(op, 0, std::move(job), context.cancellation);
  return Progress::kHasLeft;
}

absl::Status ProgramRun::EndIsolated(Frame& frame) {
  for (auto& [result, began, ended] : std::exchange(isolated_, {})) {
    const ir::Node& node = frame.next().node;
    if (!result.ok()) return At(node, result.status());
    log_.Record(node, nullptr, began, ended, result->stats.blocks);
    OPSERVE_RETURN_IF_ERROR(At(node, frame.EndNode(std::move(result->outputs))));
  }
  return absl::OkStatus();
}

// Begins the program that the next node runs.
absl::Status ProgramRun::Enter(Frame& frame) {
  const Program::Instruction& instruction = frame.next();
  const ir::Node& node = instruction.node;
  if (node.kind == ir::Node::Kind::kLoop) return At(node, Iterate(frame));
  if (node.kind == ir::Node::Kind::kCall) {
    const ModelCallee& callee = ModelCallee::Of(node);
    auto inputs = callee.Bind(frame.TakeInputs(frame.position()), InputValues::kRequired);
    if (!inputs.ok()) return At(node, inputs.status());
    frames_.emplace_back(callee.model().program, *std::move(inputs));
    log_.EnterCall(node);
    return absl::OkStatus();
  }
  if (node.kind == ir::Node::Kind::kPostponed) {
    OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program, frame.FindPostponed(context_));
    frames_.emplace_back(std::move(program), frame.TakeInputs(frame.position()));
    return absl::OkStatus();
  }

  const std::vector<Tensor> inputs = frame.TakeInputs(frame.position());
  const absl::StatusOr<bool> holds = ReadCondition(inputs[0]);
  if (!holds.ok()) return At(node, holds.status());
  const size_t branch = *holds ? 0 : 1;
  OPSERVE_RETURN_IF_ERROR(node.bodies[branch].failure);
  std::vector<Tensor> captured;
  for (const size_t input : node.bodies[branch].captures) captured.push_back(inputs[input]);
  frames_.emplace_back(instruction.bodies[branch], std::move(captured));
  return absl::OkStatus();
}

absl::Status ProgramRun::Iterate(Frame& frame) {
  if (!frame.loop) {
    OPSERVE_ASSIGN_OR_RETURN(frame.loop,
                             LoopState::Begin(frame.next(), frame.TakeInputs(frame.position())));
  }
  if (!frame.loop->goes_on()) return frame.EndNode(std::exchange(frame.loop, {}).value().Finish());
  frames_.emplace_back(frame.next().bodies[0], frame.loop->TakeBodyInputs());
  return absl::OkStatus();
}

absl::Status ProgramRun::Return() {
  std::vector<Tensor> outputs = frames_.back().Outputs();
  frames_.pop_back();
  Frame& frame = frames_.back();
  const ir::Node& node = frame.next().node;
  if (node.callee) log_.LeaveCall();
  if (!frame.loop) return At(node, frame.EndNode(std::move(outputs)));
  return At(node, frame.loop->TakeBodyOutputs(std::move(outputs), context_.engine.allocator()));
}

void ProgramRun::Finish(const absl::Status& status) {
  GraphResult result;
  if (status.ok()) {
    result.outputs = frames_.back().Outputs();
    std::move(log_).Finish(result);
    if (!context_.has_planned) context_.cache.CountReuse();
  }
  next_plan_.reset();
  turn_.reset();
  steps_.reset();
  frames_.clear();
  GraphDone done = std::exchange(done_, nullptr);
  status.ok() ? done(std::move(result)) : done(status);
}

}  // namespace opserve
