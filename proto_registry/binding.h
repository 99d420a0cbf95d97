#pragma once

#include "absl/status/statusor.h"
#include "core/exec/bound_call.h"
#include "core/op_call.h"
#include "core/prototype.h"

namespace opserve {

enum class InputValues {
  kRequired,  // To run a kernel.
  kOptional,  // To infer: an input without data may have unknown parts.
};

// Checks a call against a prototype: its inputs' names, number, dtypes and lengths, its attributes
// and its declared outputs. Fails with InvalidArgument.
absl::StatusOr<BoundCall> BindToPrototype(const Prototype& prototype, OpCall call,
                                          InputValues values);

// The same, in place: a BoundCall is slow to move. REQUIRES: `bound` is empty.
absl::Status BindToPrototype(const Prototype& prototype, OpCall&& call, InputValues values,
                             BoundCall& bound);

}  // namespace opserve
