#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;

Calls FourierCalls(DType dtype, Random& random) {
  const auto signals = [&](const Dims& shape) { return RandomTensor(dtype, shape, 10, random); };
  Calls calls = {
      CallOf({signals({0, 4, 1})}),
      CallOf({signals({2, 0, 2}), I32({}, {3})}),
      CallOf({signals({300, 16, 2})}),
      CallOf({signals({7, 3, 2, 1}), I64({1}, {4})}, {{"axis", int64_t{0}}}),
  };
  for (const int64_t length : {2, 17, 60, 1031}) {
    calls.push_back(CallOf({signals({3, length, 1})}, {{"onesided", true}}));
    calls.push_back(CallOf({signals({3, length, 2})}, {{"inverse", true}}));
    calls.push_back(CallOf({signals({3, length, 2})}, {{"inverse", true}, {"onesided", true}}));
  }
  return calls;
}

Calls SeededDrawCalls(DType index_type, Random& /*random*/) {
  Calls calls;
  for (const DType dtype : {kFloat16, kBfloat16, kFloat, kDouble}) {
    for (const Tensor& shape : {TensorOf(index_type, {0}, {}), TensorOf(index_type, {2}, {3, 0}),
                                TensorOf(index_type, {2}, {3, 1001})}) {
      calls.push_back(CallOf({shape}, {{"dtype", dtype}, {"seed", int64_t{7}}}));
      calls.push_back(CallOf({shape}, {{"dtype", dtype}, {"seed2", int64_t{-1}}}));
    }
  }
  return calls;
}

const bool kSignalPlansAdded = AddSweepPlans({
    {.op_type = "DFT", .make_calls = FourierCalls},
    {.op_type = "RandomUniform", .make_calls = SeededDrawCalls},
    {.op_type = "RandomStandardNormal", .make_calls = SeededDrawCalls},
});

}  // namespace
}  // namespace opserve::testing
