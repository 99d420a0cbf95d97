#pragma once

#include <algorithm>
#include <vector>

#include "core/exec/cancellation.h"
#include "core/graph.h"
#include "server/model/ir/graph.h"

namespace opserve {

// Adds up the time of steps under the nodes that they stand for.
class NodeClock {
 public:
  // `names` has one for each node, by Source::index; an empty one is left out of the result.
  NodeClock(const std::vector<std::string>& names, Clock::time_point start) : start_(start) {
    for (const std::string& name : names) nodes_.push_back({{name}, nodes_.size()});
  }

  void Add(const ir::Source& source, Clock::time_point began, Clock::time_point ended) {
    Timed& node = nodes_[source.index];
    if (node.end_ns == 0) node.time.start_ns = std::chrono::nanoseconds(began - start_).count();
    node.time.compute_ns += std::chrono::nanoseconds(ended - began).count();
    node.end_ns = std::chrono::nanoseconds(ended - start_).count();
  }

  // In the order in which they ended. One that took no step counts as ending with the one before.
  std::vector<NodeTime> Finish() && {
    int64_t last_end_ns = 0;
    for (Timed& node : nodes_) {
      if (node.end_ns == 0) node.time.start_ns = node.end_ns = last_end_ns;
      last_end_ns = std::max(last_end_ns, node.end_ns);
    }
    std::ranges::sort(nodes_, {},
                      [](const Timed& node) { return std::pair(node.end_ns, node.index); });
    std::vector<NodeTime> times;
    for (Timed& node : nodes_) {
      if (!node.time.name.empty()) times.push_back(std::move(node.time));
    }
    return times;
  }

 private:
  struct Timed {
    NodeTime time;
    size_t index;
    int64_t end_ns = 0;
  };

  Clock::time_point start_;
  std::vector<Timed> nodes_;
};

}  // namespace opserve
