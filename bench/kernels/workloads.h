#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "core/op_call.h"

namespace opserve::bench {

inline constexpr int64_t kSmallCount = 16;
inline constexpr int64_t kLargeCount = 1 << 22;

struct Workload {
  const char* name;
  std::function<OpCall()>
      make_call;  // Put off, so that only one workload's inputs exist at a time.
};

std::vector<Workload> Workloads();

// Floats are uniform in [-1, 1], integers in [0, 100000).
Tensor RandomTensor(DType dtype, const Dims& shape);

}  // namespace opserve::bench
