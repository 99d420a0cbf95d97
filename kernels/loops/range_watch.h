// Notices a number that left its type's range on the way to a result. The processor's sticky flags
// record that for free, so a kernel runs its plain loops first and a careful pass only if need be.
//
// Idle lanes of a vector can raise a flag too. The careful pass must then change no result.
#pragma once

#include <atomic>
#include <cfenv>
#include <cstdint>

#include "kernels/loops/blocks.h"

namespace aicpu {

// Whether this thread has raised any of `flags`, which are then lowered.
inline bool TakeFloatFlags(int flags) {
  if (std::fetestexcept(flags) == 0) return false;
  std::feclearexcept(flags);
  return true;
}

// Gathers the flags of all threads that work on a call.
class RangeWatch {
 public:
  explicit RangeWatch(int flags = FE_OVERFLOW) : flags_(flags) {}

  // As ForEachBlock. REQUIRES: `work` does not use the pool.
  template <typename Work>
  uint32_t WatchBlocks(const CpuKernelContext& ctx, int64_t count, int64_t item_cost,
                       const Work& work) {
    return ForEachBlock(ctx, count, item_cost,
                        [&](int64_t begin, int64_t end) { Watch([&] { work(begin, end); }); });
  }

  // REQUIRES: `work` leaves its results in memory, so that they are computed before it returns.
  template <typename Work>
  void Watch(const Work& work) {
    TakeFloatFlags(flags_);
    work();
    if (TakeFloatFlags(flags_)) has_tripped_ = true;
  }

  bool has_tripped() const { return has_tripped_; }

 private:
  const int flags_;
  std::atomic<bool> has_tripped_ = false;
};

}  // namespace aicpu
