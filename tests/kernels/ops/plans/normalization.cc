#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using Axes = std::vector<int64_t>;

Calls SoftmaxCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Axes>> cases = {{{}, {}}, {{2, 0}, {0}}, {{2, 0}, {1}}};
  for (const Dims& shape : EdgeShapes(128)) {
    if (shape.size() != 1) continue;
    cases.push_back({{3, shape[0]}, {-1}});
    cases.push_back({{3, shape[0]}, {0}});
  }
  for (const Dims& shape : {Dims{2, 3, 4, 5}, Dims{3, 1, 2, 1}}) {
    for (unsigned subset = 0; subset < 16; ++subset) {
      cases.emplace_back(shape, Axes());
      for (int axis = 0; axis < 4; ++axis) {
        if ((subset >> axis & 1) != 0) cases.back().second.push_back(axis);
      }
    }
  }
  cases.insert(cases.end(),
               {{{300, 70}, {1}}, {{3, 20, 600}, {-2}}, {{2, 3, 2, 3, 2, 3}, {4, 0, 2}}});

  Calls calls;
  for (const auto& [shape, axes] : cases) {
    const Tensor x = RandomTensor(dtype, shape, 2, random);
    calls.push_back(CallOf({x}, {{"axes", axes}}));
    if (dtype == DType::kFloat16) {
      calls.push_back(CallOf({x}, {{"axes", axes}, {"half_to_float", true}}));
    }
  }
  return calls;
}

const bool kAdded = AddSweepPlans({
    {.op_type = "SoftmaxV2", .make_calls = SoftmaxCalls, .reference = ReferenceSoftmax},
});

}  // namespace
}  // namespace opserve::testing
