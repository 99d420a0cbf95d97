#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

Calls AcosCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(4)) {
    calls.push_back(CallOf({RandomTensor(dtype, shape, 1.1, random)}));
  }
  return calls;
}

const bool kAdded = AddSweepPlans({
    {.op_type = "Acos", .make_calls = AcosCalls, .reference = ReferenceAcos},
});

}  // namespace
}  // namespace opserve::testing
