#include "server/engine/engine.h"

#include <new>
#include <utility>

#include "core/status.h"
#include "proto_registry/binding.h"
#include "server/engine/call_memory.h"
#include "server/engine/cost.h"
#include "server/engine/inference.h"

namespace opserve {
namespace {

int64_t NanosecondsSince(Clock::time_point start) {
  return std::chrono::nanoseconds(Clock::now() - start).count();
}

// The stages that need no values: validate, verify, infer.
absl::StatusOr<BoundCall> Describe(const Op& op, OpCall call, InputValues values,
                                   Allocator& allocator) {
  OPSERVE_ASSIGN_OR_RETURN(BoundCall bound,
                           BindToPrototype(op.prototype(), std::move(call), values));
  OPSERVE_RETURN_IF_ERROR(PrepareInputs(bound, /*kernel_may_write=*/!op.is_built_in(), allocator));
  OPSERVE_RETURN_IF_ERROR(op.Verify(bound));
  OPSERVE_RETURN_IF_ERROR(InferOutputs(op, bound));
  return bound;
}

absl::StatusOr<PreparedCall> PrepareStages(const std::shared_ptr<const Op>& op, OpCall call,
                                           Allocator& allocator) {
  OPSERVE_ASSIGN_OR_RETURN(BoundCall bound,
                           Describe(*op, std::move(call), InputValues::kRequired, allocator));
  const OpInfo& info = bound.prototype->info;
  const int64_t cost =
      EstimateCost(info, bound.inputs.tensors) + EstimateCost(info, bound.outputs.tensors);
  OPSERVE_ASSIGN_OR_RETURN(const int64_t block_count, CountBlocks(bound, cost));
  // Reserved before the call queues: a tiny request can broadcast to gigabytes.
  const Clock::time_point start = Clock::now();
  OPSERVE_RETURN_IF_ERROR(ReserveOutputs(bound, allocator));
  return PreparedCall{op, std::move(bound), cost, block_count, NanosecondsSince(start)};
}

absl::StatusOr<OpResult> ExecuteStages(PreparedCall& call, const KernelHost& host) {
  OPSERVE_RETURN_IF_ERROR(host.cancellation.Check());
  const Clock::time_point start = Clock::now();
  ClearOutputs(call.bound, host.pool);
  OPSERVE_ASSIGN_OR_RETURN(const int64_t blocks, call.op->Compute(call.bound, host));
  OPSERVE_RETURN_IF_ERROR(FinishOutputs(call.bound));
  return OpResult{std::move(call.bound.outputs.tensors),
                  {.compute_ns = call.allocation_ns + NanosecondsSince(start), .blocks = blocks}};
}

// Names the operator in a failure of `stages`.
template <typename Stages>
auto OnBehalfOf(const Op& op, Stages stages) -> decltype(stages()) {
  try {
    auto result = stages();
    if (!result.ok()) result = WithContext(op.prototype().op_type, result.status());
    return result;
  } catch (const std::bad_alloc&) {
    return ResourceExhausted(op.prototype().op_type, ": the server ran out of memory");
  }
}

}  // namespace

Engine::Engine(std::shared_ptr<const OpRegistry> registry, WorkerPool& pool, Allocator& allocator,
               size_t max_queued)
    : registry_(std::move(registry)), pool_(pool), allocator_(allocator), max_queued_(max_queued) {}

std::shared_ptr<const OpRegistry> Engine::registry() const {
  const std::lock_guard lock(registry_mutex_);
  return registry_;
}

void Engine::ReplaceRegistry(std::shared_ptr<const OpRegistry> registry) {
  const std::lock_guard lock(registry_mutex_);
  registry_.swap(registry);
}

absl::StatusOr<std::shared_ptr<const Op>> Engine::Find(std::string_view op_type) const {
  return registry()->Find(op_type);
}

absl::StatusOr<std::vector<Tensor>> Engine::Infer(OpCall call) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, Find(call.op_type));
  OPSERVE_ASSIGN_OR_RETURN(BoundCall bound, OnBehalfOf(*op, [&] {
                             return Describe(*op, std::move(call), InputValues::kOptional,
                                             allocator_);
                           }));
  return std::move(bound.outputs.tensors);
}

absl::Status Engine::Validate(const OpCall& call) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, Find(call.op_type));
  return WithContext(call.op_type,
                     BindToPrototype(op->prototype(), call, InputValues::kRequired).status());
}

absl::StatusOr<PreparedCall> Engine::Prepare(OpCall call) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, Find(call.op_type));
  return PrepareFor(op, std::move(call));
}

absl::StatusOr<PreparedCall> Engine::PrepareFor(const std::shared_ptr<const Op>& op,
                                                OpCall call) const {
  return OnBehalfOf(*op, [&] { return PrepareStages(op, std::move(call), allocator_); });
}

absl::StatusOr<OpResult> Engine::Execute(PreparedCall call,
                                         const Cancellation& cancellation) const {
  // Taken over, so that the inputs are freed on return and not when the caller's statement ends.
  PreparedCall owned = std::move(call);
  const KernelHost host{pool_, allocator_, cancellation, owned.block_count};
  return OnBehalfOf(*owned.op, [&] { return ExecuteStages(owned, host); });
}

absl::StatusOr<OpResult> Engine::Run(OpCall call, const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(PreparedCall prepared, Prepare(std::move(call)));
  return Execute(std::move(prepared), cancellation);
}

absl::Status Engine::CheckQueueRoom() const {
  if (pool_.load().queued < max_queued_) return absl::OkStatus();
  return ResourceExhausted("the server is overloaded: ", max_queued_,
                           " calls already wait for a worker; try again later");
}

void Engine::Submit(OpCall call, const Cancellation& cancellation, Done done) const {
  absl::StatusOr<std::shared_ptr<const Op>> op = Find(call.op_type);
  if (!op.ok()) return done(op.status());
  if ((*op)->is_built_in()) {
    absl::StatusOr<PreparedCall> prepared = PrepareFor(*op, std::move(call));
    return Schedule(std::move(prepared), cancellation, std::move(done));
  }
  // Even its shape function may take any time, so that too runs on the pool.
  if (const absl::Status room = CheckQueueRoom(); !room.ok()) {
    return done(WithContext(call.op_type, room));
  }
  pool_.Post(0, [this, op = *std::move(op), call = std::move(call), &cancellation,
                 done = std::move(done)]() mutable {
    absl::StatusOr<PreparedCall> prepared = PrepareFor(op, std::move(call));
    Schedule(std::move(prepared), cancellation, std::move(done));
  });
}

void Engine::Schedule(absl::StatusOr<PreparedCall> call, const Cancellation& cancellation,
                      Done done) const {
  if (!call.ok()) return done(call.status());
  const int64_t cost = call->cost;
  if (IsCheap(call->bound, cost)) return done(Execute(*std::move(call), cancellation));
  if (const absl::Status room = CheckQueueRoom(); !room.ok()) {
    return done(WithContext(call->op->prototype().op_type, room));
  }
  auto execute = [this, call = *std::move(call), &cancellation, done = std::move(done),
                  queued = Clock::now()]() mutable {
    const int64_t queue_ns = NanosecondsSince(queued);
    absl::StatusOr<OpResult> result = Execute(std::move(call), cancellation);
    if (result.ok()) result->stats.queue_ns = queue_ns;
    done(std::move(result));
  };
  pool_.Post(cost, std::move(execute), &cancellation);
}

}  // namespace opserve
