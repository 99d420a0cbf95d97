#pragma once

#include <span>

#include "absl/status/status.h"
#include "sdk/check/case.h"
#include "server/engine/op_registry.h"

namespace opserve::cli {

// Has $PYTHON, or else python3, compute what the cases that have a reference expect. If that
// fails, what it printed goes to standard error. REQUIRES: the process has one thread.
absl::Status ComputeReferences(std::span<Case> cases, const OpRegistry& ops);

}  // namespace opserve::cli
