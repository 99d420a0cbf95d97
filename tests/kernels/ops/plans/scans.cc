#include <utility>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

Calls OrderedScanCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, int32_t>> cases = {
      {{1}, 0}, {{0, 3}, 1}, {{3, 0}, 1}, {{3, 17}, -1}, {{2, 5, 33}, 1}};
  if (dtype == DType::kFloat) cases.push_back({{9, 1025}, 0});
  Calls calls;
  for (const auto& [shape, axis] : cases) {
    calls.push_back(CallOf({RandomTensor(dtype, shape, 2, random),
                            calls.size() % 2 == 0 ? I64({}, {axis}) : I32({1}, {axis})},
                           {{"exclusive", random() % 2 == 0}, {"reverse", random() % 2 == 0}}));
  }
  return calls;
}

const bool kScanPlansAdded = AddSweepPlans({
    {.op_type = "Cumprod", .make_calls = OrderedScanCalls},
    {.op_type = "CumulativeLogsumexp", .make_calls = OrderedScanCalls},
});

}  // namespace
}  // namespace opserve::testing
