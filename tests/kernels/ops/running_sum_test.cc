// Cumsum never moves against the sign of a term, on any SIMD target.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "tests/kernels/ops/numbers.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Half are 0, and the others of many sizes. `sign` is that of all, or 0 for both.
Tensor SparseTerms(DType dtype, const Dims& shape, int sign, std::mt19937_64& random) {
  std::uniform_real_distribution<double> exponent(-14, 0);
  std::vector<Number> values(shape[0] * shape[1]);
  for (Number& value : values) {
    if (random() % 2 == 0) continue;
    const bool is_negative = sign == 0 ? random() % 2 == 0 : sign < 0;
    value = (is_negative ? -1 : 1) * std::exp2(exponent(random));
  }
  return TensorOf(dtype, shape, values);
}

// Along the first axis.
int64_t CountWrongSteps(const Tensor& x, const Tensor& y, bool is_exclusive, bool is_reversed) {
  const std::vector<Number> terms = NumbersOf(x);
  const std::vector<Number> sums = NumbersOf(y);
  int64_t wrong = 0;
  for (size_t upper = 0, lower = x.shape[1]; lower < sums.size(); ++upper, ++lower) {
    const size_t from = is_reversed ? lower : upper;
    const size_t to = is_reversed ? upper : lower;
    const long double term = terms[is_exclusive ? from : to].real();
    const long double step = sums[to].real() - sums[from].real();
    if (step != 0 && !(step * term > 0)) ++wrong;
  }
  return wrong;
}

TEST(RunningSums, FollowTheSignOfEachTerm) {
  const TestEngine alone(1);
  const TestEngine spread(3);
  std::mt19937_64 random(14);
  int turn = 0;
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16, DType::kFloat, DType::kDouble}) {
    // One vector, several runs, and several tiles of each kind.
    for (const Dims& shape : {Dims{33, 1}, {1500, 1}, {70'001, 1}, {9001, 3}, {200, 131}}) {
      for (const int64_t target : SimdTargets()) {
        const ScopedSimdTarget scoped(target);
        const bool is_exclusive = turn % 2 == 0;
        const bool is_reversed = turn / 2 % 2 == 0;
        const Tensor x = SparseTerms(dtype, shape, turn++ / 4 % 3 - 1, random);
        const OpCall call = {
            "Cumsum", {x, I64({}, {0})}, {{"exclusive", is_exclusive}, {"reverse", is_reversed}}};
        SCOPED_TRACE(TypeAndShape(x) + " on " + scoped.name());
        const Tensor y = Must(alone->Run(call)).outputs[0];
        EXPECT_EQ(CountWrongSteps(x, y, is_exclusive, is_reversed), 0);
        const Tensor again = Must(spread->Run(call)).outputs[0];
        EXPECT_EQ(std::memcmp(y.data.data(), again.data.data(), y.data.size()), 0);
      }
    }
  }
}

}  // namespace
}  // namespace opserve::testing
