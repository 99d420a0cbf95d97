// How much work a call is, in vectorized additions: about ten to a nanosecond.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/bound_call.h"

namespace opserve {

// Up to here, running a call takes less time than handing it to another thread and back.
inline constexpr int64_t kInlineCost = int64_t{1} << 17;

// The work on these tensors. One of unknown size counts as huge.
int64_t EstimateCost(const OpInfo& info, std::span<const Tensor> tensors);

// The blocks for a block operator's call of this cost: at least 1, and at most the extent that
// blockDimByIndex names. It does not depend on the thread count, and so neither do the results.
absl::StatusOr<int64_t> CountBlocks(const BoundCall& call, int64_t cost);

}  // namespace opserve
