// Runs each unary math operator on all 2^32 floats and every SIMD target, and prints its worst
// error against the C library's double function. Takes minutes, so it is not among the tests.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <numeric>
#include <vector>

#include "tests/kernels/ops/test_engine.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

constexpr double kMaxUlps = 4;
constexpr int64_t kChunk = 1 << 14;

struct MathOp {
  const char* op_type;
  double (*reference)(double);
};

constexpr MathOp kMathOps[] = {
    {"Acos", [](double x) { return std::acos(x); }},
};

double UlpsApart(float actual, double exact) {
  if (actual == exact || (std::isnan(actual) && std::isnan(exact))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(exact)) return std::numeric_limits<double>::max();
  return std::ldexp(std::abs(actual - exact), 23 - std::max(std::ilogb(exact), -126));
}

double WorstUlps(const MathOp& op) {
  const TestEngine engine(1);
  const std::vector<int64_t> targets = SimdTargets();
  const Tensor x = Zeros(DType::kFloat, {kChunk});
  const std::span<uint32_t> bits = x.data.As<uint32_t>();
  std::vector<double> exact(kChunk);
  double worst = 0;
  for (int64_t first = 0; first <= UINT32_MAX; first += kChunk) {
    std::iota(bits.begin(), bits.end(), static_cast<uint32_t>(first));
    std::ranges::transform(x.data.As<float>(), exact.begin(), op.reference);
    for (const int64_t target : targets) {
      const ScopedSimdTarget simd(target);
      const std::vector<float> y = Values<float>(engine->Run({op.op_type, {x}}).value().outputs[0]);
      for (int64_t i = 0; i < kChunk; ++i) worst = std::max(worst, UlpsApart(y[i], exact[i]));
    }
  }
  return worst;
}

}  // namespace
}  // namespace opserve::testing

int main() {
  using namespace opserve::testing;
  int status = 0;
  for (const MathOp& op : kMathOps) {
    const double ulps = WorstUlps(op);
    std::printf("%s: %.3g ULP\n", op.op_type, ulps);
    if (ulps > kMaxUlps) status = 1;
  }
  return status;
}
