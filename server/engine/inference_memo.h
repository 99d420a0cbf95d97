#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "core/exec/bound_call.h"

namespace opserve {

// What one operator's verifier and shape function made of its last few small calls, since clients
// repeat shapes and inference is half the time of a small call. Thread-safe.
class InferenceMemo {
 public:
  // Gives the call the outputs that `infer` gives it, or gave one that it could not tell apart.
  //
  // REQUIRES: `infer` depends on nothing but the call, whose outputs are not declared.
  absl::Status Infer(BoundCall& call, absl::FunctionRef<absl::Status(BoundCall&)> infer);

  // The two halves of that. The first says whether it gave the outputs.
  bool Recall(BoundCall& call);
  absl::Status InferAndKeep(BoundCall& call, absl::FunctionRef<absl::Status(BoundCall&)> infer);

 private:
  void Keep(BoundCall inferred);

  std::mutex mutex_;                               // Never waited for: inferring again is quicker.
  std::array<std::optional<BoundCall>, 4> calls_;  // With only the data that was read.
  size_t next_ = 0;
};

}  // namespace opserve
