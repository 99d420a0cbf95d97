#include <cstring>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

Calls UniqueCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(16)) {
    Tensor x = RandomTensor(dtype, shape, 100, random);
    // About half of the elements repeat an earlier one.
    const size_t size = SizeOf(dtype);
    for (size_t i = 1; i < x.data.size() / size; ++i) {
      if (random() % 2 == 0) continue;
      std::memcpy(x.data.data() + i * size, x.data.data() + random() % i * size, size);
    }
    calls.push_back(CallOf({x}));
    calls.push_back(CallOf({x}, {{"out_idx", DType::kInt64}}));
  }
  return calls;
}

const bool kAdded = AddSweepPlans({
    {.op_type = "UniqueCust", .make_calls = UniqueCalls, .reference = ReferenceUnique},
});

}  // namespace
}  // namespace opserve::testing
