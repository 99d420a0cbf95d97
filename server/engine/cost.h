// How much work a call is, in vectorized additions: about ten to a nanosecond.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/exec/bound_call.h"

namespace opserve {

// The work on these tensors. One of unknown size counts as huge.
int64_t EstimateCost(const OpInfo& info, std::span<const Tensor> tensors);

int64_t EstimateCost(const BoundCall& call);

// Whether a call of this cost is better run on the thread that has it than handed to another.
bool IsCheap(const BoundCall& call, int64_t cost);

// The blocks for a block operator's call of this cost: at least 1, and at most the extent that
// blockDimByIndex names. It does not depend on the thread count, and so neither do the results.
absl::StatusOr<int64_t> CountBlocks(const BoundCall& call, int64_t cost);

// Those of a built-in's matrix products or convolution, for profiles; 0 for any other operator.
// REQUIRES: the outputs' shapes are known.
double CountMultiplications(const BoundCall& call);

}  // namespace opserve
