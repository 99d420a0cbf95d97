#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/attr.h"
#include "core/tensor.h"

namespace opserve {

// A request to run an operator, or to infer its outputs.
struct OpCall {
  std::string op_type;
  // All named after the prototype's ports, or all unnamed and in its order.
  std::vector<Tensor> inputs = {};
  AttrMap attrs = {};
  // Optional, without data: counts dynamic outputs, and types those that cannot be inferred.
  std::vector<Tensor> outputs = {};
};

struct CallStats {
  int64_t queue_ns = 0;    // Waiting for a worker.
  int64_t compute_ns = 0;  // From allocating the outputs to the end of the last block.
  int64_t blocks = 0;      // The most pieces that the work was cut into.
  // These two are 0 for an operator.
  int64_t calls_in_group = 0;  // The most that passed the graph's weights together, with this one.
  int64_t graph_version = 0;   // Of the named graph that answered.
};

struct OpResult {
  std::vector<Tensor> outputs;
  CallStats stats;
};

}  // namespace opserve
