#pragma once

#include "absl/status/status.h"
#include "core/exec/bound_call.h"
#include "server/engine/op.h"

namespace opserve {

// Runs the verifier and the shape function, and checks the result. Then each output has a dtype
// that its port allows and a valid shape, perhaps with unknown parts, that agrees with any declared
// one. It has ranges, one for each dim, only if a dim is unknown.
// Only a call that goes on to compute `may_guess`.
absl::Status InferOutputs(const Op& op, OpCode& code, BoundCall& call, bool may_guess = false);

}  // namespace opserve
