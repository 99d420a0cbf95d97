#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "absl/status/status.h"

namespace opserve {

using Clock = std::chrono::steady_clock;

inline int64_t NanosecondsSince(Clock::time_point start) {
  return std::chrono::nanoseconds(Clock::now() - start).count();
}

// Tells running work that its result is no longer wanted. Thread-safe.
class Cancellation {
 public:
  explicit Cancellation(Clock::time_point deadline = Clock::time_point::max())
      : deadline_(deadline) {}

  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  // REQUIRES: no work has been given this yet.
  void EndBy(Clock::time_point deadline) { deadline_ = std::min(deadline_, deadline); }

  // Ok while the work should go on, else DeadlineExceeded or Cancelled.
  absl::Status Check() const {
    if (deadline_ != Clock::time_point::max() && Clock::now() >= deadline_) {
      return absl::DeadlineExceededError("the deadline passed");
    }
    if (cancelled_.load(std::memory_order_relaxed)) {
      return absl::CancelledError("the call was cancelled");
    }
    return absl::OkStatus();
  }

 private:
  Clock::time_point deadline_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace opserve
