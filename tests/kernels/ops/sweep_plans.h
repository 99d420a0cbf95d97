// What the sweep runs: for each built-in, calls of many shapes and a reference to judge them by.
#pragma once

#include <random>
#include <string_view>
#include <vector>

#include "core/op_call.h"
#include "tests/kernels/ops/references.h"

namespace opserve::testing {

struct SweepPlan {
  std::string_view op_type;
  // Calls whose first input has the dtype. The sweep fills in their op_type.
  std::vector<OpCall> (*make_calls)(DType dtype, std::mt19937_64& random);
  Expectation (*reference)(const OpCall& call);
};

// Null if there is none.
const SweepPlan* FindSweepPlan(std::string_view op_type);

}  // namespace opserve::testing
