#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "server/graph/plan.h"

namespace opserve {

// The plans that were used last. One is found by all that it rests on: the graph's
// nodes, its sources' dtypes and shapes, and the values that inference read. Thread-safe.
class PlanCache {
 public:
  static constexpr size_t kMostPlans = 256;
  static constexpr size_t kMostBytes = size_t{32} << 20;

  struct Usage {
    size_t plans = 0;
    size_t bytes = 0;  // Roughly.
    size_t hits = 0;
  };

  // Makes the plan if there is none.
  absl::StatusOr<std::shared_ptr<const Plan>> Get(const Engine& engine, const Graph& graph,
                                                  std::span<const Tensor> sources,
                                                  const Cancellation& cancellation);

  Usage usage() const;

 private:
  struct Entry {
    size_t hash;
    std::string key;
    std::string values;
    std::shared_ptr<const Plan> plan;
    size_t bytes;
  };

  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // The last used first.
  size_t bytes_ = 0;
  size_t hits_ = 0;
};

}  // namespace opserve
