#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "core/exec/cancellation.h"
#include "core/op_call.h"

namespace opserve {

// Totals since the start, for each model and version. Thread-safe.
class CallStatistics {
 public:
  struct Totals {
    uint64_t successes = 0;
    uint64_t failures = 0;
    double passes = 0;  // A group counts as one.
    int64_t success_ns = 0;
    int64_t failure_ns = 0;
    int64_t queue_ns = 0;
    int64_t compute_ns = 0;
    std::chrono::system_clock::time_point last_call = {};
  };

  // A call without stats has failed.
  void Count(std::string name, int64_t version, const std::optional<CallStats>& stats,
             Clock::duration elapsed) {
    const std::lock_guard lock(mutex_);
    Totals& totals = totals_[{std::move(name), version}];
    totals.last_call = std::chrono::system_clock::now();
    ++(stats ? totals.successes : totals.failures);
    (stats ? totals.success_ns : totals.failure_ns) += std::chrono::nanoseconds(elapsed).count();
    if (!stats) return;
    totals.passes += 1 / static_cast<double>(std::max<int64_t>(stats->calls_in_group, 1));
    totals.queue_ns += stats->queue_ns;
    totals.compute_ns += stats->compute_ns;
  }

  Totals Of(const std::string& name, int64_t version) const {
    const std::lock_guard lock(mutex_);
    const auto found = totals_.find({name, version});
    return found == totals_.end() ? Totals() : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int64_t>, Totals> totals_;
};

}  // namespace opserve
