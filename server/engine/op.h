#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "core/exec/bound_call.h"
#include "core/prototype.h"
#include "kernels/kernel_host.h"

namespace opserve {

class WorkerPool;

// An operator's code, wherever it runs, as one call has it. The engine checks all that it returns.
class OpCode {
 public:
  virtual ~OpCode() = default;

  // Where the call's tensors must live for the code to reach them. Null if anywhere.
  virtual Allocator* memory() { return nullptr; }

  // Whether it maps shareable constants by itself.
  virtual bool maps_constants() const { return false; }

  // Describes the outputs as Infer has for such a call before, and says whether it could. Compute
  // then infers as well, which spares a trip to another process.
  virtual bool Guess(BoundCall& /*call*/) { return false; }

  // Runs the verifier and then the shape function, where there are such. That describes the
  // outputs as far as the inputs allow.
  virtual absl::Status Infer(BoundCall& call) = 0;

  // Fills the outputs and leaves their final shapes. Returns how many blocks that took.
  virtual absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) = 0;
};

// An entry in a registry. Thread-safe.
class Op {
 public:
  virtual ~Op() = default;

  virtual const Prototype& prototype() const = 0;

  // A built-in never blocks, never writes to its inputs, and states its cost truly.
  virtual bool is_built_in() const = 0;

  // Without one, the outputs are as the request declares them.
  virtual bool has_shape_function() const = 0;

  // Where its calls wait for another process, so that a hang takes no compute thread. Null if they
  // run in this one.
  virtual WorkerPool* waiting_threads() const { return nullptr; }

  // The operator and `cancellation` must outlive the result.
  virtual absl::StatusOr<std::shared_ptr<OpCode>> Begin(const Cancellation& cancellation) const = 0;
};

}  // namespace opserve
