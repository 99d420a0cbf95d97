// What loops that know no kernel context need from whoever runs them.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/loops/blocks.h"

namespace aicpu {

struct StepRange {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// [0, length), cut into `count` parts of whole units, whose sizes differ by at most one unit.
struct EvenParts {
  // Into as few as possible of at most `most`. REQUIRES: `most` is a multiple of `unit`.
  static EvenParts OfAtMost(int64_t most, int64_t length, int64_t unit = 1) {
    return {length, std::max<int64_t>(CeilDiv(length, most), 1), unit};
  }

  int64_t most() const { return CeilDiv(CeilDiv(length, unit), count) * unit; }
  StepRange operator[](int64_t part) const { return {StartOf(part), StartOf(part + 1)}; }
  int64_t StartOf(int64_t part) const {
    const int64_t units = CeilDiv(length, unit);
    return std::min(length, (part * (units / count) + std::min(part, units % count)) * unit);
  }

  int64_t length;
  int64_t count;
  int64_t unit = 1;
};

class Workers {
 public:
  using Work = absl::FunctionRef<void(int64_t begin, int64_t end, void* scratch)>;

  // Calls `work` on ranges that cover [0, count), each with scratch memory of its own. Returns
  // false if that was refused or the call was cancelled.
  virtual bool ForEach(int64_t count, int64_t item_cost, int64_t scratch_bytes,
                       Work work) const = 0;
  virtual bool ShouldStop() const = 0;
  // Only for cuts that change no result.
  virtual int threads() const = 0;

 protected:
  ~Workers() = default;
};

// For a range whose steps are too short to ask after each, and may be too many not to ask.
class PacedStop {
 public:
  explicit PacedStop(const Workers& workers) : workers_(workers) {}

  bool IsDueAfter(int64_t cost) {
    cost_ += cost;
    if (cost_ < kBlockCost) return false;
    cost_ = 0;
    return workers_.ShouldStop();
  }

 private:
  const Workers& workers_;
  int64_t cost_ = 0;
};

// a * b, as far as that matters for cutting blocks.
constexpr int64_t CappedCost(int64_t a, int64_t b) {
  return std::min(a, kBlockCost) * std::min(b, kBlockCost);
}

}  // namespace aicpu
