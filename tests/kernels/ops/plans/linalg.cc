#include <algorithm>
#include <numeric>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Permutation matrices with noise: well conditioned, yet useless without pivoting.
Tensor NoisyPermutations(DType dtype, const Dims& shape, Random& random) {
  const int64_t order = shape.back();
  const double noise = 1.0 / static_cast<double>(order + 1);
  std::vector<Number> values = NumbersOf(RandomTensor(dtype, shape, noise, random));
  std::vector<int64_t> columns(order);
  std::iota(columns.begin(), columns.end(), 0);
  for (int64_t row = 0; row * order < std::ssize(values); ++row) {
    if (row % order == 0) std::ranges::shuffle(columns, random);
    values[row * order + columns[row % order]] += 1.25;
  }
  return TensorOf(dtype, shape, values);
}

Calls DeterminantCalls(DType dtype, Random& random) {
  const std::vector<Dims> shapes = {{0, 0},      {3, 0, 0},    {0, 2, 2},   {1, 1},
                                    {5, 2, 2},   {2, 3, 3, 3}, {257, 4, 4}, {3, 16, 16},
                                    {9, 17, 17}, {2, 40, 40}};
  Calls calls;
  for (const Dims& shape : shapes)
    calls.push_back(CallOf({NoisyPermutations(dtype, shape, random)}));
  return calls;
}

const bool kAdded = AddSweepPlans({
    {.op_type = "MatrixDeterminant",
     .make_calls = DeterminantCalls,
     .reference = ReferenceDeterminant},
});

}  // namespace
}  // namespace opserve::testing
