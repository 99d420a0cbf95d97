#include "server/engine/engine.h"

#include <new>
#include <utility>

#include "core/status.h"
#include "server/engine/call_memory.h"
#include "server/engine/cost.h"
#include "server/engine/inference.h"

namespace opserve {
namespace {

int64_t NanosecondsSince(Clock::time_point start) {
  return std::chrono::nanoseconds(Clock::now() - start).count();
}

absl::Status Reserve(PreparedCall& call, Allocator& memory) {
  BoundCall& bound = call.bound;
  call.cost = EstimateCost(bound);
  OPSERVE_ASSIGN_OR_RETURN(call.block_count, CountBlocks(bound, call.cost));
  const Clock::time_point start = Clock::now();
  OPSERVE_RETURN_IF_ERROR(ReserveOutputs(bound, memory));
  call.allocation_ns = NanosecondsSince(start);
  return absl::OkStatus();
}

absl::StatusOr<OpResult> ExecuteStages(PreparedCall& call, const KernelHost& host) {
  OPSERVE_RETURN_IF_ERROR(host.cancellation.Check());
  const Clock::time_point start = Clock::now();
  ClearOutputs(call.bound, host.pool);
  OPSERVE_ASSIGN_OR_RETURN(const int64_t blocks, call.code->Compute(call.bound, host));
  OPSERVE_RETURN_IF_ERROR(FinishOutputs(call.bound));
  return OpResult{std::move(call.bound.outputs.tensors),
                  {.compute_ns = call.allocation_ns + NanosecondsSince(start), .blocks = blocks}};
}

absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Names the operator in a failure of `stages`.
template <typename Stages>
auto OnBehalfOf(const Op& op, Stages stages) -> decltype(stages()) {
  try {
    auto result = stages();
    if (!result.ok()) result = WithContext(op.prototype().op_type, StatusOf(result));
    return result;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted(op.prototype().op_type, ": the server ran out of memory");
  }
}

auto AlreadyLoaded(OpCall& call) {
  return [&call](Allocator& /*memory*/) -> absl::StatusOr<OpCall> { return std::move(call); };
}

Engine::Done ReportingQueueTime(Engine::Done done, int64_t queue_ns) {
  return [done = std::move(done), queue_ns](absl::StatusOr<OpResult> result) mutable {
    if (result.ok()) result->stats.queue_ns += queue_ns;
    done(std::move(result));
  };
}

}  // namespace

Engine::Engine(std::shared_ptr<const OpRegistry> registry, WorkerPool& pool, Allocator& allocator,
               size_t max_queued)
    : registry_(std::move(registry)), pool_(pool), allocator_(allocator), max_queued_(max_queued) {}

Allocator& Engine::MemoryFor(OpCode& code) const {
  Allocator* const own = code.memory();
  return own == nullptr ? allocator_ : *own;
}

// The stages that need no values: validate, verify, infer.
absl::Status Engine::Describe(const Op& op, OpCode& code, OpCall&& call, InputValues values,
                              BoundCall& bound) const {
  OPSERVE_RETURN_IF_ERROR(BindToPrototype(op.prototype(), std::move(call), values, bound));
  const InputUse use = op.is_built_in()        ? InputUse::kReads
                       : code.maps_constants() ? InputUse::kMayWriteAndMapsConstants
                                               : InputUse::kMayWrite;
  OPSERVE_RETURN_IF_ERROR(PrepareInputs(bound, use, MemoryFor(code), pool_));
  return InferOutputs(op, code, bound, /*may_guess=*/values == InputValues::kRequired);
}

template <typename Load>
absl::Status Engine::PrepareInPlace(PreparedCall& call, Load load,
                                    const Cancellation& cancellation) const {
  return OnBehalfOf(*call.op, [&]() -> absl::Status {
    OPSERVE_RETURN_IF_ERROR(cancellation.Check());
    OPSERVE_ASSIGN_OR_RETURN(call.code, call.op->Begin(cancellation));
    Allocator& memory = MemoryFor(*call.code);
    absl::StatusOr<OpCall> loaded = load(memory);
    OPSERVE_RETURN_IF_ERROR(loaded.status());
    OPSERVE_RETURN_IF_ERROR(
        Describe(*call.op, *call.code, *std::move(loaded), InputValues::kRequired, call.bound));
    // Before the call queues: a tiny request can broadcast to gigabytes.
    return Reserve(call, memory);
  });
}

template <typename Load>
absl::StatusOr<PreparedCall> Engine::PrepareFor(const std::shared_ptr<const Op>& op, Load load,
                                                const Cancellation& cancellation) const {
  absl::StatusOr<PreparedCall> call = PreparedCall{op};
  if (absl::Status status = PrepareInPlace(*call, std::move(load), cancellation); !status.ok()) {
    call = std::move(status);
  }
  return call;
}

absl::StatusOr<OpResult> Engine::ExecuteInPlace(PreparedCall& call,
                                                const Cancellation& cancellation) const {
  const KernelHost host{pool_, MemoryFor(*call.code), cancellation, call.block_count};
  return OnBehalfOf(*call.op, [&] { return ExecuteStages(call, host); });
}

absl::StatusOr<std::vector<Tensor>> Engine::Infer(OpCall call,
                                                  const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  OPSERVE_ASSIGN_OR_RETURN(BoundCall bound, Infer(*op, std::move(call), cancellation));
  return std::move(bound.outputs.tensors);
}

absl::StatusOr<BoundCall> Engine::Infer(const Op& op, OpCall call,
                                        const Cancellation& cancellation) const {
  return OnBehalfOf(op, [&]() -> absl::StatusOr<BoundCall> {
    OPSERVE_RETURN_IF_ERROR(cancellation.Check());
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<OpCode> code, op.Begin(cancellation));
    BoundCall bound;
    OPSERVE_RETURN_IF_ERROR(Describe(op, *code, std::move(call), InputValues::kOptional, bound));
    return bound;
  });
}

absl::Status Engine::Validate(const OpCall& call) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  return WithContext(call.op_type,
                     BindToPrototype(op->prototype(), call, InputValues::kRequired).status());
}

absl::StatusOr<PreparedCall> Engine::Prepare(OpCall call, const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  return PrepareFor(op, AlreadyLoaded(call), cancellation);
}

absl::StatusOr<OpResult> Engine::Execute(PreparedCall call,
                                         const Cancellation& cancellation) const {
  // Taken over, so that the inputs are freed on return and not when the caller's statement ends.
  PreparedCall owned = std::move(call);
  return ExecuteInPlace(owned, cancellation);
}

absl::StatusOr<OpResult> Engine::Run(OpCall call, const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  return Run(std::move(op), std::move(call), cancellation);
}

absl::StatusOr<OpResult> Engine::Run(std::shared_ptr<const Op> op, OpCall&& call,
                                     const Cancellation& cancellation) const {
  PreparedCall prepared = {std::move(op)};
  OPSERVE_RETURN_IF_ERROR(PrepareInPlace(prepared, AlreadyLoaded(call), cancellation));
  return ExecuteInPlace(prepared, cancellation);
}

void Engine::Submit(OpCall call, const Cancellation& cancellation, Done done) const {
  absl::StatusOr<std::shared_ptr<const Op>> op = registry_->Find(call.op_type);
  if (!op.ok()) return done(op.status());
  if ((*op)->is_built_in()) {
    return Schedule(PrepareFor(*op, AlreadyLoaded(call), cancellation), cancellation,
                    std::move(done));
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
    done = ReportingQueueTime(std::move(done), NanosecondsSince(queued));
    absl::StatusOr<PreparedCall> call = PrepareFor(op, std::move(load), cancellation);
    Schedule(std::move(call), cancellation, std::move(done));
  };
  Enqueue(op.get(), cost, std::move(prepare), cancellation);
}

void Engine::Schedule(absl::StatusOr<PreparedCall> call, const Cancellation& cancellation,
                      Done done) const {
  if (!call.ok()) return done(call.status());
  const int64_t cost = call->cost;
  const bool is_in_place = call->op->waiting_threads() != nullptr || IsCheap(call->bound, cost);
  if (is_in_place) return done(Execute(*std::move(call), cancellation));
  if (const absl::Status room = CheckQueueRoom(call->op.get()); !room.ok()) return done(room);
  auto execute = [this, call = *std::move(call), &cancellation, done = std::move(done),
                  queued = Clock::now()]() mutable {
    done = ReportingQueueTime(std::move(done), NanosecondsSince(queued));
    done(Execute(std::move(call), cancellation));
  };
  pool_.Post(cost, std::move(execute), &cancellation);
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
