#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace opserve {

// The work, in vectorized additions, that is worth passing to another thread.
inline constexpr int64_t kCostWorthAThread = int64_t{1} << 16;

// What kernels need of the worker pool. They reach it through this interface so that the operator
// API's library holds no second copy of the pool's code and thread-local state.
class Parallel {
 public:
  virtual ~Parallel() = default;

  virtual int threads() const = 0;

  // Calls `block(i)` for each i in [0, count) and returns when all have ended. The caller takes
  // blocks too, and idle threads join in, so this may be nested and called from anywhere. If a
  // block throws, the blocks not yet begun are skipped and the exception is rethrown here.
  virtual void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> block) = 0;

  // ParallelFor for copying or filling memory: calls `work(offset, size)` to cover `bytes`.
  void ForEachByteRange(size_t bytes, absl::FunctionRef<void(size_t, size_t)> work) {
    static constexpr size_t kRangeBytes = size_t{1} << 20;
    ParallelFor(static_cast<int64_t>((bytes + kRangeBytes - 1) / kRangeBytes), [&](size_t range) {
      work(range * kRangeBytes, std::min(kRangeBytes, bytes - (range * kRangeBytes)));
    });
  }
};

}  // namespace opserve
