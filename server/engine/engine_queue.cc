// On which thread, and when, the two halves of a call run.
#include <utility>

#include "core/status.h"
#include "server/engine/cost.h"
#include "server/engine/engine.h"

namespace opserve {
namespace {

Engine::Done ReportingQueueTime(Engine::Done done, int64_t queue_ns) {
  return [done = std::move(done), queue_ns](absl::StatusOr<OpResult> result) mutable {
    if (result.ok()) result->stats.queue_ns += queue_ns;
    done(std::move(result));
  };
}

// Before the caller is answered, so that its next call finds the memory and the worker free.
void Release(PreparedCall& call) { const PreparedCall taken = std::move(call); }

}  // namespace

void Engine::Submit(OpCall call, const Cancellation& cancellation, Done done) const {
  absl::StatusOr<std::shared_ptr<const Op>> op = registry_->Find(call.op_type);
  if (!op.ok()) return done(op.status());
  if ((*op)->is_built_in()) {
    const auto load = [&](Allocator& /*memory*/) -> absl::StatusOr<OpCall> {
      return std::move(call);
    };
    return PrepareAndSchedule(*std::move(op), load, cancellation, std::move(done));
  }
  // Even its shape function may take any time.
  auto load = [call = std::move(call)](Allocator& /*memory*/) mutable { return std::move(call); };
  PrepareLater(*op, 0, std::move(load), cancellation, std::move(done));
}

void Engine::SubmitToLoad(std::string_view op_type, int64_t load_cost, Loader load,
                          const Cancellation& cancellation, Done done) const {
  absl::StatusOr<std::shared_ptr<const Op>> op = registry_->Find(op_type);
  if (!op.ok()) return done(op.status());
  PrepareLater(*op, load_cost, std::move(load), cancellation, std::move(done));
}

void Engine::PrepareLater(const std::shared_ptr<const Op>& op, int64_t cost, Loader load,
                          const Cancellation& cancellation, Done done) const {
  if (const absl::Status room = CheckQueueRoom(op.get()); !room.ok()) return done(room);
  auto prepare = [this, op, load = std::move(load), &cancellation, done = std::move(done),
                  queued = Clock::now()]() mutable {
    // What the loader holds is freed as soon as it has run.
    const auto load_once = [&](Allocator& memory) { return std::exchange(load, nullptr)(memory); };
    PrepareAndSchedule(op, load_once, cancellation,
                       ReportingQueueTime(std::move(done), NanosecondsSince(queued)));
  };
  Enqueue(op.get(), cost, std::move(prepare), cancellation);
}

void Engine::PrepareAndSchedule(std::shared_ptr<const Op> op,
                                absl::FunctionRef<absl::StatusOr<OpCall>(Allocator&)> load,
                                const Cancellation& cancellation, Done done) const {
  PreparedCall call = {std::move(op)};
  absl::Status status = Prepare(call, load, cancellation);
  if (status.ok() && (call.op->waiting_threads() != nullptr || IsCheap(call.bound, call.cost))) {
    return Finish(call, cancellation, std::move(done));
  }
  if (status.ok()) status = CheckQueueRoom(call.op.get());
  if (!status.ok()) {
    Release(call);
    return done(status);
  }
  const int64_t cost = call.cost;
  auto execute = [this, call = std::move(call), &cancellation, done = std::move(done),
                  queued = Clock::now()]() mutable {
    Finish(call, cancellation, ReportingQueueTime(std::move(done), NanosecondsSince(queued)));
  };
  pool_.Post(cost, std::move(execute), &cancellation);
}

void Engine::Finish(PreparedCall& call, const Cancellation& cancellation, Done done) const {
  absl::StatusOr<OpResult> result = Execute(call, cancellation);
  Release(call);
  done(std::move(result));
}

void Engine::Post(const Op* op, int64_t cost, Job job, const Cancellation& cancellation) const {
  if (const absl::Status room = CheckQueueRoom(op); !room.ok()) return job(room);
  Enqueue(op, cost, [job = std::move(job)]() mutable { job(absl::OkStatus()); }, cancellation);
}

absl::Status Engine::CheckQueueRoom(const Op* op) const {
  const WorkerPool* const own = op == nullptr ? nullptr : op->waiting_threads();
  if ((own == nullptr ? pool_ : *own).load().queued < max_queued_) return absl::OkStatus();
  const absl::Status refusal =
      ResourceExhausted("the server is overloaded: ", max_queued_,
                        " calls already wait for a worker; try again later");
  return op == nullptr ? refusal : WithContext(op->prototype().op_type, refusal);
}

void Engine::Enqueue(const Op* op, int64_t cost, WorkerPool::Task task,
                     const Cancellation& cancellation) const {
  WorkerPool* const own = op == nullptr ? nullptr : op->waiting_threads();
  if (own == nullptr) return pool_.Post(cost, std::move(task), &cancellation);
  // In one lane, so that the pool's size bounds the processes.
  own->Post(WorkerPool::kUnknownCost, std::move(task), &cancellation);
}

}  // namespace opserve
