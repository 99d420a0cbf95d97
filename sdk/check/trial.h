#pragma once

#include <vector>

#include "core/exec/worker_pool.h"
#include "core/op_call.h"
#include "sdk/check/finding.h"
#include "sdk/check/guarded_memory.h"
#include "server/plugins/isolated_op.h"

namespace opserve::cli {

// What may differ between runs of one call, and must not change its result.
struct Conditions {
  GuardedMemory::Layout layout;
  int threads = 1;
  int64_t most_blocks = 1;  // For a block operator.
  int64_t range_count = 0;  // For ParallelFor, if not as the kernel asks.
};

struct Trial {
  absl::Status status;
  std::vector<Tensor> outputs;  // If that is OK.
  int64_t blocks = 1;           // That a block operator was given.
  bool lost_worker = false;
  std::vector<Finding> findings;  // Those that one run can show.
};

// Runs a call through the engine once, between guards.
Trial RunTrial(const IsolatedOp& op, const OpCall& call, const Conditions& conditions,
               WorkerPool& pool);

}  // namespace opserve::cli
