#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "core/bound_call.h"
#include "core/prototype.h"
#include "kernels/kernel_host.h"

namespace opserve {

// An operator, wherever its code runs. Thread-safe. The engine checks all that it returns.
class Op {
 public:
  virtual ~Op() = default;

  virtual const Prototype& prototype() const = 0;

  // A built-in never blocks, never writes to its inputs, and states its cost truly.
  virtual bool is_built_in() const = 0;

  // Without one, the outputs are as the request declares them.
  virtual bool has_shape_function() const = 0;

  virtual absl::Status Verify(BoundCall& call) const = 0;

  // Describes the outputs as far as the inputs allow. REQUIRES: has_shape_function().
  virtual absl::Status Infer(BoundCall& call) const = 0;

  // Fills the outputs and leaves their final shapes. Returns how many blocks that took.
  virtual absl::StatusOr<int64_t> Compute(BoundCall& call, const KernelHost& host) const = 0;
};

}  // namespace opserve
