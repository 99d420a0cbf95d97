// Each SIMD target notices an overflow on the way to a result that fits.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "tests/kernels/ops/numbers.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

TEST(Overflow, SpoilsNoResultOnAnyTarget) {
  const TestEngine engine(2);
  for (const int64_t target : SimdTargets()) {
    const ScopedSimdTarget scoped(target);
    for (const DType dtype : {DType::kBfloat16, DType::kFloat, DType::kDouble}) {
      const Number top = dtype == DType::kDouble ? 0x1p1023L : 0x1p127L;
      const auto of = [&](const std::vector<Number>& values) {
        return TensorOf(dtype, {std::ssize(values)}, values);
      };
      const auto expect = [&](const OpCall& call, const std::vector<Number>& exact) {
        EXPECT_EQ(NumbersOf(Must(engine->Run(call)).outputs[0]), exact)
            << call.op_type << " of " << DTypeName(dtype) << " on " << scoped.name();
      };
      expect({"ReduceMean", {of(std::vector<Number>(100, top)), I64({}, {0})}}, {top});
      expect({"MatMulV2", {TensorOf(dtype, {1, 2}, {top, top}), TensorOf(dtype, {2, 1}, {4, -3})}},
             {top});
      expect({"LayerNorm", {of({-top, top}), of({1, 1}), of({0, 0})}}, {-1, 1});
      // The last element lies two deviations above the mean.
      expect({"LayerNorm",
              {of({0, 0, 0, 0, 5}), of({0, 0, 0, 0, top}), of({0, 0, 0, 0, -top})},
              {{"epsilon", 0.0F}}},
             {0, 0, 0, 0, top});
    }
  }
}

}  // namespace
}  // namespace opserve::testing
