#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

Calls ReshapeCalls(DType dtype, Random& random) {
  const auto tensor = [&](const Dims& shape) { return RandomTensor(dtype, shape, 100, random); };
  return {CallOf({tensor({}), I32({2}, {1, 1})}), CallOf({tensor({1}), I64({0}, {})}),
          CallOf({tensor({0, 3}), I32({2}, {5, 0})}), CallOf({tensor({0}), I32({2}, {-1, 4})}),
          CallOf({tensor({3, 5, 7}), I64({3}, {7, -1, 3})})};
}

const bool kAdded = AddSweepPlans({
    {.op_type = "ReshapeCust", .make_calls = ReshapeCalls, .reference = ReferenceReshape},
});

}  // namespace
}  // namespace opserve::testing
