// Runs loops on each SIMD target, and on memory that shows their mistakes.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <limits>

#include "tests/kernels/loops/references.h"
#include "tests/kernels/ops/test_engine.h"

// For a suite that derives from LoopTest. Its tests' names end in the target's.
#define OPSERVE_RUN_ON_EVERY_TARGET(suite)                              \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::ValuesIn(SimdTargets()), \
                           [](const auto& each) { return ScopedSimdTarget(each.param).name(); })

namespace opserve::testing {

inline constexpr std::byte kNanByte{0xFF};
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLargestFloat = std::numeric_limits<float>::max();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Around vectors of 4, 8 and 16 lanes, and panels of two and four of them.
inline constexpr int64_t kRaggedWidths[] = {1,  2,  3,  4,  5,  7,  8,  9,  15, 16,
                                            17, 31, 32, 33, 47, 48, 49, 63, 64, 65};

// An output that is not aligned to vectors, and fails the test if its neighbors are written.
template <typename T>
class Guarded {
 public:
  explicit Guarded(int64_t count) : bytes_(count * sizeof(T) + 2 * kGuardBytes, kUnwritten) {}
  ~Guarded() {
    EXPECT_EQ(bytes_.find_first_not_of(kUnwritten, bytes_.size() - kGuardBytes), std::string::npos)
        << "written past the end";
    EXPECT_GE(bytes_.find_first_not_of(kUnwritten), kGuardBytes) << "written before the start";
  }

  T* data() { return reinterpret_cast<T*>(&bytes_[kGuardBytes]); }

 private:
  static constexpr size_t kGuardBytes = 33 * sizeof(T);
  // No NaN, which would stay as it is if something were added to it.
  static constexpr char kUnwritten = 0x45;

  std::string bytes_;
};

// Claims to have threads, so that work is cut as for them, and takes the ranges backwards.
class BackwardWorkers final : public aicpu::Workers {
 public:
  explicit BackwardWorkers(int threads) : threads_(threads) {}

  bool ForEach(int64_t count, int64_t /*item_cost*/, int64_t scratch_bytes,
               Work work) const override {
    const int64_t step = aicpu::CeilDiv(count, threads_);
    for (int64_t end = count; end > 0; end -= step) {
      const Buffer scratch = PoisonAllocator(kNanByte).Allocate(scratch_bytes).value();
      work(std::max<int64_t>(end - step, 0), end, scratch.data());
    }
    return true;
  }
  bool ShouldStop() const override { return false; }
  int threads() const override { return threads_; }

 private:
  int threads_;
};

class LoopTest : public ::testing::TestWithParam<int64_t> {
 protected:
  std::vector<float> Floats(int64_t count) { return RandomFloats(count, random_); }
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  BackwardWorkers SomeWorkers() { return BackwardWorkers(1 + Below(4)); }

  const std::vector<int64_t> targets_ = SimdTargets();  // Before one is chosen.
  const ScopedSimdTarget target_{GetParam()};
  PoisonAllocator memory_{kNanByte};
  std::mt19937 random_{1};
};

inline bool HaveSameBits(const float* a, const float* b, int64_t count) {
  return std::memcmp(a, b, count * sizeof(float)) == 0;
}

}  // namespace opserve::testing
