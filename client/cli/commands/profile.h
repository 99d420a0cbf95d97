// What `opserve bench` gathers from its calls, and the ways to show that.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "server/model/run/step_time.h"

namespace opserve::cli {

class Profile {
 public:
  void Add(int64_t latency_ns, std::vector<StepTime> steps);

  // REQUIRES: a call was added.
  std::string ToText() const;
  std::string ToJson() const;
  // The first few calls, in Chrome's trace event format.
  std::string ToTrace() const;

  int64_t first_call_ns = 0;  // It plans, and is not among the others.

 private:
  // The mean for one call.
  struct Row {
    std::string node;
    std::string kernel;
    double steps = 0;
    double ns = 0;
    double multiplications = 0;
  };

  std::vector<Row> CostliestFirst(bool by_node) const;
  std::vector<std::pair<const char*, double>> LatenciesInMs() const;

  std::vector<int64_t> latencies_ns_;
  std::map<std::pair<std::string, std::string>, Row> totals_;  // By node and kernel.
  std::vector<std::vector<StepTime>> traced_;
};

}  // namespace opserve::cli
