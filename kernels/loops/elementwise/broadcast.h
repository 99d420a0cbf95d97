// The loop around every elementwise operator. It handles shapes, threads and short tails, once for
// all dtypes, and leaves to each operator only a loop over whole vectors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "cpu_context.h"

namespace aicpu {

inline constexpr size_t kMaxOperands = 3;
inline constexpr int64_t kMaxLanes = 64;

// The values of one input along a run.
struct Operand {
  const void* data;
  int64_t index_mask;  // All ones, or 0 if `data` is one vector that serves the whole run.

  template <typename T>
  const T* At(int64_t index) const {
    return static_cast<const T*>(data) + (index & index_mask);
  }
};

// Consecutive output elements, at least a vector of them, and their inputs.
struct Run {
  std::array<Operand, kMaxOperands> inputs;
  void* output;
  int64_t count;
  bool may_stream;  // The output is whole cache lines, and would not stay in the cache anyway.
  int64_t prefetch_bytes;  // How far ahead the first input is best fetched.
};

struct InnerLoop {
  absl::FunctionRef<void(const Run&)> compute;  // Called from several threads at once.
  int64_t lanes;                                // Elements in a vector; at most kMaxLanes.
};

// Fills the output by running `loop` over the inputs, broadcast to the output's shape. A run that
// is shorter than a vector is padded with copies of its first element. Returns a kernel status.
//
// REQUIRES: at most kMaxOperands inputs, none of which shares memory with the output.
uint32_t Broadcast(const CpuKernelContext& ctx, const InnerLoop& loop);

}  // namespace aicpu
