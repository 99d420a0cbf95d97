// MatrixDeterminant on badly scaled and on large matrices, against closed forms.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "tests/kernels/ops/expect_outputs.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;

// Of the matrix and of its transpose, to the documented 4n ULP.
void ExpectDeterminant(DType dtype, int64_t order, std::vector<Number> values, Number want) {
  SCOPED_TRACE(DTypeName(dtype));
  for (int64_t i = 0; i < order * order; ++i) {
    values.push_back(values[(i % order * order) + (i / order)]);
  }
  const OpCall call = {"MatrixDeterminant", {TensorOf(dtype, {2, order, order}, values)}};
  ExpectOutputs(Must(TestEngine(2)->Run(call)).outputs,
                {{{dtype, {2}, {want, want}}}, 4 * static_cast<double>(order)});
}

TEST(MatrixDeterminant, TakesOneRowOfAnotherScale) {
  // The identity plus all ones has the determinant n + 1.
  const auto expect = [](DType dtype, Number s) {
    ExpectDeterminant(dtype, 4, {s + s, s, s, s, 1, 2, 1, 1, 1, 1, 2, 1, 1, 1, 1, 2}, 5.0L * s);
  };
  for (const DType dtype : {kFloat, kComplex64}) {
    for (const float scale : {1e20F, 1e-24F}) expect(dtype, scale);
  }
  for (const DType dtype : {kDouble, kComplex128}) {
    for (const double scale : {1e160, 1e-170}) expect(dtype, scale);
  }
}

TEST(MatrixDeterminant, TakesRowsThatSpanMostOfTheRange) {
  ExpectDeterminant(kFloat, 2, {1e30L, 3e-30L, 2e30L, 4e-30L}, -2);
  ExpectDeterminant(kDouble, 2, {1e300L, 3e-300L, 2e300L, 4e-300L}, -2);
}

TEST(MatrixDeterminant, KeepsAPivotThatIsTinyInItsRowAndColumn) {
  const Number huge = 0x1p100L;
  for (const DType dtype : {kFloat, kComplex64}) {
    const Tensor x = TensorOf(dtype, {3, 3}, {huge, 0, 0, huge, 0x1p-100L, 0, 0, huge, huge});
    ExpectOutputs(Must(TestEngine(1)->Run({"MatrixDeterminant", {x}})).outputs,
                  {{{dtype, {}, {huge}}}, 0});
  }
}

TEST(MatrixDeterminant, TakesSeveralPanelsAndTiles) {
  // det(I + uv') is 1 + v'u, and rotating an even number of rows by one negates it.
  constexpr int64_t kOrder = 302;
  const auto u = [](int64_t i) { return static_cast<long double>(1 + (i % 7)) / 64; };
  const auto v = [](int64_t i) { return static_cast<long double>(1 + (i % 5)) / 64; };
  for (const int spread : {0, 80}) {
    std::vector<Number> values;
    long double determinant = 1;
    for (int64_t i = 0; i < kOrder; ++i) {
      determinant += u(i) * v(i);
      for (int64_t j = 0; j < kOrder; ++j) {
        values.emplace_back(std::ldexp((i == j) + (u(i) * v(j)), i % 2 == 0 ? spread : -spread));
      }
    }
    std::ranges::rotate(values, values.begin() + kOrder);
    for (const DType dtype : {kFloat, kDouble, kComplex64, kComplex128}) {
      ExpectDeterminant(dtype, kOrder, values, -determinant);
    }
  }
}

TEST(MatrixDeterminant, SpreadsOneLargeMatrixWithoutChangingItsBits) {
  std::mt19937_64 random(1);
  const OpCall call = {"MatrixDeterminant", {RandomTensor(kDouble, {400, 400}, 0.15, random)}};
  const OpResult alone = Must(TestEngine(1)->Run(call));
  const OpResult spread = Must(TestEngine(3)->Run(call));
  EXPECT_GT(spread.stats.blocks, 1);
  EXPECT_TRUE(std::isnormal(NumbersOf(alone.outputs[0])[0].real()));
  EXPECT_EQ(NumbersOf(spread.outputs[0]), NumbersOf(alone.outputs[0]));
}

}  // namespace
}  // namespace opserve::testing
