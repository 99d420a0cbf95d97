#pragma once

#include "core/exec/worker_pool.h"
#include "server/engine/op_registry.h"
#include "server/plugins/messages.h"
#include "server/plugins/worker/arena_view.h"
#include "server/plugins/worker/constant_views.h"

namespace opserve {

// Runs the stages of calls in a worker, one at a time.
class StageRunner {
 public:
  StageRunner(const OpRegistry::OpList& ops, ArenaView& arena, int threads)
      : registry_(ops), arena_(arena), pool_(threads) {}

  StageReply Run(StageRequest request);

 private:
  absl::Status RunStage(StageRequest request, StageReply& reply);
  absl::Status Compute(OpCode& code, const StageRequest& request, BoundCall& call,
                       StageReply& reply);
  absl::StatusOr<std::vector<Tensor>> Open(std::vector<SharedTensor> shared);

  const OpRegistry registry_;
  ArenaView& arena_;
  ConstantViews constants_;
  WorkerPool pool_;
};

}  // namespace opserve
