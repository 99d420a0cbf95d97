// Runs unary math operators on all 2^32 floats, and prints the worst error of each against the C
// library's double function. Takes minutes, so it is not among the tests.
//
//   every_float [--all-targets] [--stride=N] [OPERATOR...]
//
// By default it runs every operator on the best SIMD target. A stride takes every Nth chunk.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/kernels/ops/test_engine.h"
#include "tests/kernels/ops/unary_math.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

constexpr int64_t kChunk = 1 << 13;
constexpr uint32_t kSignBit = 1U << 31;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

using MathOp = UnaryMathOp<double>;

bool AreSame(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// The C library would take most of the time, so a short run of floats is interpolated where the
// function is straight to within 2^-10 ULP. No run crosses a power of two, where domains end.
void FillReference(const MathOp& op, std::span<const float> x, std::span<double> exact) {
  constexpr int kRun = 64;
  for (size_t at = 0; at < x.size(); at += kRun) {
    const double first = op.reference(x[at]);
    const double middle = op.reference(x[at + kRun / 2]);
    const double last = op.reference(x[at + kRun - 1]);
    const double slope = (last - first) / (kRun - 1);
    const double bend = first + slope * kRun / 2 - middle;
    if (AreSame(first, middle) && AreSame(first, last)) {
      std::fill_n(&exact[at], kRun, first);
    } else if (first * last > 0 &&
               std::abs(bend) < 0x1p-34 * std::min(std::abs(first), std::abs(last))) {
      for (int i = 0; i < kRun; ++i) exact[at + i] = first + slope * i;
    } else {
      for (int i = 0; i < kRun; ++i) exact[at + i] = op.reference(x[at + i]);
    }
  }
}

// A float's ULP at `exact`.
double UlpAt(double exact) {
  constexpr uint64_t kExponent = uint64_t{0x7FF} << 52;
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & kExponent);
  return 0x1p-23 * std::max(power, 0x1p-126);
}

double UlpsApart(float actual, double exact) {
  if (std::isfinite(actual) && std::isfinite(exact)) return std::abs(actual - exact) / UlpAt(exact);
  return AreSame(actual, static_cast<float>(exact)) ? 0 : kInfinity;
}

struct Worst {
  double ulps = 0;
  float x = 0;
};

// An interpolated value only screens: what is reported comes from the C library itself.
void Compare(const MathOp& op, std::span<const float> x, std::span<const float> y,
             std::span<const double> exact, Worst& worst) {
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::abs(y[i] - exact[i]) < worst.ulps * UlpAt(exact[i])) continue;
    if (UlpsApart(y[i], exact[i]) <= worst.ulps) continue;
    const double ulps = UlpsApart(y[i], op.reference(x[i]));
    if (ulps > worst.ulps) worst = {ulps, x[i]};
  }
}

Worst WorstOf(const MathOp& op, const std::vector<int64_t>& targets, int64_t stride) {
  const TestEngine engine(1);
  const OpCall call = {std::string(op.op_type), {Zeros(DType::kFloat, {kChunk})}};
  const Buffer& x = call.inputs[0].data;
  std::vector<double> exact(kChunk);
  Worst worst;
  const auto compare = [&] {
    const Tensor y = engine->Run(call).value().outputs[0];
    Compare(op, x.As<float>(), y.data.As<float>(), exact, worst);
  };
  for (int64_t first = 0; first < kSignBit; first += kChunk * stride) {
    for (const uint32_t sign : {0U, kSignBit}) {
      const std::span<uint32_t> bits = x.As<uint32_t>();
      std::iota(bits.begin(), bits.end(), sign | static_cast<uint32_t>(first));
      if (sign == 0 || op.parity == Parity::kNone) {
        FillReference(op, x.As<float>(), exact);
      } else if (op.parity == Parity::kOdd) {
        for (double& value : exact) value = -value;
      }
      compare();
      for (const int64_t target : std::span(targets).subspan(1)) {
        const ScopedSimdTarget simd(target);
        compare();
      }
    }
  }
  return worst;
}

int Main(std::span<char*> arguments) {
  const auto& known = kUnaryMathOps<double>;
  std::vector<int64_t> targets = {SimdTargets().front()};
  int64_t stride = 1;
  std::vector<MathOp> ops;
  for (const std::string_view argument : arguments) {
    constexpr std::string_view kStride = "--stride=";
    if (argument == "--all-targets") {
      targets = SimdTargets();
    } else if (argument.starts_with(kStride)) {
      stride =
          std::clamp(std::strtoll(argument.data() + kStride.size(), nullptr, 10), 1LL, 1LL << 20);
    } else if (const auto op = std::ranges::find(known, argument, &MathOp::op_type);
               op != known.end()) {
      ops.push_back(*op);
    } else {
      std::fputs("usage: every_float [--all-targets] [--stride=N] [OPERATOR...]\n", stderr);
      return 2;
    }
  }
  if (ops.empty()) ops.assign(known.begin(), known.end());

  int status = 0;
  for (const MathOp& op : ops) {
    const Worst worst = WorstOf(op, targets, stride);
    std::printf("%s: %.3f ULP at %a\n", std::string(op.op_type).c_str(), worst.ulps, worst.x);
    std::fflush(stdout);
    if (worst.ulps > op.max_ulps) status = 1;
  }
  return status;
}

}  // namespace
}  // namespace opserve::testing

int main(int argc, char** argv) { return opserve::testing::Main({argv + 1, argv + argc}); }
