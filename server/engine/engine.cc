// The stages of a call, in their order.
#include "server/engine/engine.h"

#include <new>
#include <utility>

#include "core/status.h"
#include "server/engine/call_memory.h"
#include "server/engine/cost.h"
#include "server/engine/inference.h"

namespace opserve {
namespace {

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

}  // namespace

Engine::Engine(std::shared_ptr<const OpRegistry> registry, WorkerPool& pool, Allocator& allocator,
               size_t max_queued)
    : registry_(std::move(registry)), pool_(pool), allocator_(allocator), max_queued_(max_queued) {}

// Find.
absl::StatusOr<OpResult> Engine::Run(OpCall call, const Cancellation& cancellation) const {
  OPSERVE_ASSIGN_OR_RETURN(std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  return Run(std::move(op), std::move(call), cancellation);
}

absl::StatusOr<OpResult> Engine::Run(std::shared_ptr<const Op> op, OpCall&& call,
                                     const Cancellation& cancellation) const {
  PreparedCall prepared = {std::move(op)};
  const auto load = [&](Allocator& /*memory*/) -> absl::StatusOr<OpCall> {
    return std::move(call);
  };
  OPSERVE_RETURN_IF_ERROR(Prepare(prepared, load, cancellation));
  return Execute(prepared, cancellation);
}

// Validate, verify, infer.
absl::Status Engine::Describe(const Op& op, OpCode& code, OpCall&& call, InputValues values,
                              BoundCall& bound) const {
  OPSERVE_RETURN_IF_ERROR(BindToPrototype(op.prototype(), std::move(call), values, bound));
  const InputUse use = op.is_built_in()        ? InputUse::kReads
                       : code.maps_constants() ? InputUse::kMayWriteAndMapsConstants
                                               : InputUse::kMayWrite;
  OPSERVE_RETURN_IF_ERROR(PrepareInputs(bound, use, MemoryFor(code), pool_));
  return InferOutputs(op, code, bound, /*may_guess=*/values == InputValues::kRequired);
}

// Those three, and reserve: before the call queues, since a tiny request can broadcast to
// gigabytes.
absl::Status Engine::Prepare(PreparedCall& call,
                             absl::FunctionRef<absl::StatusOr<OpCall>(Allocator&)> load,
                             const Cancellation& cancellation) const {
  return OnBehalfOf(*call.op, [&]() -> absl::Status {
    OPSERVE_RETURN_IF_ERROR(cancellation.Check());
    OPSERVE_ASSIGN_OR_RETURN(call.code, call.op->Begin(cancellation));
    Allocator& memory = MemoryFor(*call.code);
    absl::StatusOr<OpCall> loaded = load(memory);
    OPSERVE_RETURN_IF_ERROR(loaded.status());
    OPSERVE_RETURN_IF_ERROR(
        Describe(*call.op, *call.code, *std::move(loaded), InputValues::kRequired, call.bound));

    call.cost = EstimateCost(call.bound);
    OPSERVE_ASSIGN_OR_RETURN(call.block_count, CountBlocks(call.bound, call.cost));
    const Clock::time_point start = Clock::now();
    OPSERVE_RETURN_IF_ERROR(ReserveOutputs(call.bound, memory));
    call.allocation_ns = NanosecondsSince(start);
    return absl::OkStatus();
  });
}

// Compute.
absl::StatusOr<OpResult> Engine::Execute(PreparedCall& call,
                                         const Cancellation& cancellation) const {
  return OnBehalfOf(*call.op, [&]() -> absl::StatusOr<OpResult> {
    OPSERVE_RETURN_IF_ERROR(cancellation.Check());
    const KernelHost host{pool_, MemoryFor(*call.code), cancellation, call.block_count};
    const Clock::time_point start = Clock::now();
    ClearOutputs(call.bound, pool_);
    OPSERVE_ASSIGN_OR_RETURN(const int64_t blocks, call.code->Compute(call.bound, host));
    OPSERVE_RETURN_IF_ERROR(FinishOutputs(call.bound));
    return OpResult{std::move(call.bound.outputs.tensors),
                    {.compute_ns = call.allocation_ns + NanosecondsSince(start), .blocks = blocks}};
  });
}

// The rest stop after the first stages.

absl::Status Engine::Validate(const OpCall& call) const {
  OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Op> op, registry_->Find(call.op_type));
  return WithContext(call.op_type,
                     BindToPrototype(op->prototype(), call, InputValues::kRequired).status());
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

Allocator& Engine::MemoryFor(OpCode& code) const {
  Allocator* const own = code.memory();
  return own == nullptr ? allocator_ : *own;
}

}  // namespace opserve
