#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/buffer.h"
#include "core/exec/bound_call.h"
#include "core/exec/cancellation.h"
#include "core/exec/worker_pool.h"
#include "core/op_call.h"
#include "proto_registry/binding.h"
#include "server/engine/op_registry.h"

namespace opserve {

// A call that has been validated and inferred, and whose outputs are reserved.
struct PreparedCall {
  std::shared_ptr<const Op> op;
  std::shared_ptr<OpCode> code = nullptr;
  BoundCall bound = {};
  int64_t cost = 0;           // In vectorized additions.
  int64_t block_count = 1;    // For a block operator.
  int64_t allocation_ns = 0;  // Counts as compute time.
};

// The way of a call: find, validate, verify, infer, reserve, compute. It knows nothing of the
// wire. Thread-safe. Every failure's message starts with the operator's name.
class Engine {
 public:
  using Done = absl::AnyInvocable<void(absl::StatusOr<OpResult>)>;
  // Gives a call whose inputs it has just filled, at best in memory that the allocator accepts.
  using Loader = absl::AnyInvocable<absl::StatusOr<OpCall>(Allocator&)>;

  static constexpr size_t kDefaultMaxQueued = 1024;

  // `pool` and `allocator` must outlive the engine, and the engine all its calls. A call that finds
  // `max_queued` others waiting for a worker is refused.
  Engine(std::shared_ptr<const OpRegistry> registry, WorkerPool& pool, Allocator& allocator,
         size_t max_queued = kDefaultMaxQueued);

  const OpRegistry& registry() const { return *registry_; }
  Engine With(Allocator& allocator) const { return {registry_, pool_, allocator, max_queued_}; }

  // Checks a call against its prototype without reading its inputs, which may still be arriving.
  absl::Status Validate(const OpCall& call) const;

  // Describes the outputs without running a kernel. Inputs may lack data and have unknown parts.
  absl::StatusOr<std::vector<Tensor>> Infer(
      OpCall call, const Cancellation& cancellation = Cancellation()) const;

  // Runs a call on this thread, with the pool's help.
  absl::StatusOr<OpResult> Run(OpCall call,
                               const Cancellation& cancellation = Cancellation()) const;

  // Runs a call without blocking for long. `done` is called once: before Submit returns if the
  // call is refused or is a built-in's and cheap, else on a pool thread. `cancellation` must live
  // until then.
  void Submit(OpCall call, const Cancellation& cancellation, Done done) const;

  // As Submit, for a call whose inputs still have to be copied, which costs `load_cost`.
  void SubmitToLoad(std::string_view op_type, int64_t load_cost, Loader load,
                    const Cancellation& cancellation, Done done) const;

  // The two halves of Run, which take the same `cancellation`. Prepare fills a call that has only
  // its operator; `load` is as a Loader.
  absl::Status Prepare(PreparedCall& call,
                       absl::FunctionRef<absl::StatusOr<OpCall>(Allocator&)> load,
                       const Cancellation& cancellation) const;
  absl::StatusOr<OpResult> Execute(PreparedCall& call, const Cancellation& cancellation) const;

  // For graphs, which find an operator once.
  absl::StatusOr<BoundCall> Infer(const Op& op, OpCall call,
                                  const Cancellation& cancellation) const;
  absl::StatusOr<OpResult> Run(std::shared_ptr<const Op> op, OpCall&& call,
                               const Cancellation& cancellation) const;

  // Queues other work where the operator's calls wait, or with none on the pool; see
  // WorkerPool::Post. If the queue is full, `job` is called at once, with the refusal.
  using Job = absl::AnyInvocable<void(const absl::Status& admitted)>;
  void Post(const Op* op, int64_t cost, Job job, const Cancellation& cancellation) const;

  size_t max_queued() const { return max_queued_; }
  WorkerPool& pool() const { return pool_; }
  Allocator& allocator() const { return allocator_; }

 private:
  absl::Status Describe(const Op& op, OpCode& code, OpCall&& call, InputValues values,
                        BoundCall& bound) const;
  Allocator& MemoryFor(OpCode& code) const;

  // Where and when the halves run: engine_queue.cc.
  void PrepareLater(const std::shared_ptr<const Op>& op, int64_t cost, Loader load,
                    const Cancellation& cancellation, Done done) const;
  void PrepareAndSchedule(std::shared_ptr<const Op> op,
                          absl::FunctionRef<absl::StatusOr<OpCall>(Allocator&)> load,
                          const Cancellation& cancellation, Done done) const;
  void Finish(PreparedCall& call, const Cancellation& cancellation, Done done) const;
  absl::Status CheckQueueRoom(const Op* op) const;
  void Enqueue(const Op* op, int64_t cost, WorkerPool::Task task,
               const Cancellation& cancellation) const;

  const std::shared_ptr<const OpRegistry> registry_;
  WorkerPool& pool_;
  Allocator& allocator_;
  const size_t max_queued_;
};

}  // namespace opserve
