// Rounding errors over whole ranges, on every SIMD target. Tests print the worst that they find.
#include <gtest/gtest.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <limits>
#include <map>
#include <numbers>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/loops/simd/convert.h"
#include "tests/kernels/ops/references.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/kernels/ops/unary_math.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

std::vector<uint16_t> Every16Bits() {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  return bits;
}

// Every sign, exponent and leading fraction, with the endings that decide a rounding.
std::vector<float> FloatsAroundEveryTie() {
  std::vector<float> floats;
  for (uint32_t upper = 0; upper < 1U << 20; ++upper) {
    for (const uint32_t lower : {0x000, 0x001, 0xFFF}) {
      floats.push_back(std::bit_cast<float>(upper << 12 | lower));
    }
  }
  return floats;
}

template <typename Theirs, typename Ours>
void ExpectConversionsLikeEigen() {
  std::vector<Ours> narrow;
  std::vector<float> eigen_widened;
  for (const uint16_t bits : Every16Bits()) {
    narrow.push_back(Ours{bits});
    eigen_widened.push_back(static_cast<float>(Eigen::numext::bit_cast<Theirs>(bits)));
  }
  const std::vector<float> wide = FloatsAroundEveryTie();
  const std::vector<Theirs> eigen_narrowed(wide.begin(), wide.end());
  const auto is_same = [](float a, float b) {
    return std::isnan(a) ? std::isnan(b) : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
  };

  for (const int64_t target : SimdTargets()) {
    const ScopedSimdTarget simd(target);
    std::vector<float> widened(narrow.size());
    aicpu::Convert(narrow.data(), std::ssize(narrow), widened.data());
    EXPECT_TRUE(std::ranges::equal(widened, eigen_widened, is_same)) << simd.name();

    std::vector<Ours> narrowed(wide.size());
    aicpu::Convert(wide.data(), std::ssize(wide), narrowed.data());
    for (size_t i = 0; i < wide.size(); ++i) {
      const auto ours = static_cast<uint16_t>(narrowed[i]);
      if (ours == Eigen::numext::bit_cast<uint16_t>(eigen_narrowed[i])) continue;
      ASSERT_TRUE(std::isnan(wide[i]) && std::isnan(eigen_widened[ours]))
          << simd.name() << " narrows " << std::hexfloat << wide[i] << " to " << ours;
    }
  }
}

TEST(NarrowFloats, Float16ConvertsLikeEigen) {
  ExpectConversionsLikeEigen<Eigen::half, aicpu::Float16>();
}

TEST(NarrowFloats, Bfloat16ConvertsLikeEigen) {
  ExpectConversionsLikeEigen<Eigen::bfloat16, aicpu::BFloat16>();
}

class Accuracy : public ::testing::Test {
 protected:
  ~Accuracy() override {
    for (const auto& [what, ulps] : worst_) std::cout << what << ": " << ulps << " ULP\n";
  }

  void Check(const OpCall& call, const Expectation& expectation) {
    std::vector<std::vector<char>> judged;
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget simd(target);
      const Tensor y = Must(engine_->Run(call)).outputs[0];
      const auto is_like_y = [&](const std::vector<char>& bytes) {
        return std::memcmp(bytes.data(), y.data.data(), bytes.size()) == 0;
      };
      if (std::ranges::any_of(judged, is_like_y)) continue;
      judged.push_back(Values<char>(y));
      const Error error = WorstError(y, expectation.outputs[0].values);
      EXPECT_LE(error.ulps, expectation.max_ulps)
          << simd.name() << " at " << DTypeName(y.dtype) << " " << std::hexfloat
          << NumbersOf(call.inputs[0])[error.index].real();
      double& worst = worst_[call.op_type + " " + DTypeName(y.dtype)];
      worst = std::max(worst, error.ulps);
    }
  }

  void CheckSoftmax(const OpCall& call) { Check(call, ReferenceSoftmax(call)); }

  std::mt19937_64 random_{1};

 private:
  const TestEngine engine_{2};
  std::map<std::string, double> worst_;
};

using MathOp = UnaryMathOp<long double>;

// Halfway from the dtype's largest number to the next power of two.
long double OverflowThreshold(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1.ffep15L;
  if (dtype == DType::kBfloat16) return 0x1.ffp127L;
  return dtype == DType::kFloat ? 0x1.ffffffp127L : 0x1.fffffffffffff8p1023L;
}

class UnaryAccuracy : public Accuracy, public ::testing::WithParamInterface<size_t> {
 protected:
  void CheckOn(const Tensor& x) {
    Exact y = ExactOf(x);
    const long double threshold = OverflowThreshold(x.dtype);
    for (Number& value : y.values) {
      const long double exact = op_.reference(value.real());
      value = std::abs(exact) >= threshold ? exact * HUGE_VALL : exact;
    }
    // A narrow float is a float rounded once more.
    const double bound = SizeOf(x.dtype) == 2 ? 0.5 + op_.max_ulps / (1 << 13) : op_.max_ulps;
    Check({std::string(op_.op_type), {x}}, {{std::move(y)}, bound});
  }

  template <typename T, typename Bits>
  void CheckSamples(DType dtype) {
    constexpr Bits kCount = 4099;
    std::vector<T> x;
    x.reserve(kCount);
    for (Bits i = 0; i < kCount; ++i) x.push_back(std::bit_cast<T>(i * (~Bits{0} / kCount)));
    // These reach past where the exponential and the Gaussian underflow.
    for (const T bound : {1.0F, 4.0F, 16.0F, 40.0F, 110.0F, 760.0F}) {
      std::uniform_real_distribution<T> uniform(-bound, bound);
      for (Bits i = 0; i < kCount; ++i) x.push_back(uniform(random_));
    }
    // Where domains end, formulas change, and results vanish or overflow.
    using Limits = std::numeric_limits<T>;
    constexpr T kPi = std::numbers::pi_v<T>;
    for (const T center : {T{0}, Limits::min(), T{0.5}, T{1}, kPi / 2, kPi, 1000 * kPi,
                           std::log(Limits::max()), Limits::infinity()}) {
      for (Bits i = 0; i < 200; ++i) {
        const T near = std::bit_cast<T>(std::bit_cast<Bits>(center) + i - 100);
        x.insert(x.end(), {near, -near});
      }
    }
    CheckOn(MakeTensor(dtype, {std::ssize(x)}, x));
  }

 private:
  const MathOp& op_ = kUnaryMathOps<long double>[GetParam()];
};

TEST_P(UnaryAccuracy, OnEveryNarrowFloat) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16}) {
    CheckOn(MakeTensor(dtype, {1 << 16}, Every16Bits()));
  }
}

TEST_P(UnaryAccuracy, OnSamplesOfTheWholeRange) {
  CheckSamples<float, uint32_t>(DType::kFloat);
  CheckSamples<double, uint64_t>(DType::kDouble);
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, UnaryAccuracy,
                         ::testing::Range<size_t>(0, kUnaryMathOps<long double>.size()),
                         [](const auto& test) {
                           return std::string(kUnaryMathOps<long double>[test.param].op_type);
                         });

TEST_F(Accuracy, SoftmaxOverLongAxes) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16, DType::kFloat, DType::kDouble}) {
    const Tensor x = RandomTensor(dtype, {100'000, 2}, 2, random_);
    CheckSoftmax({"SoftmaxV2", {x}, {{"axes", std::vector<int64_t>{0}}}});
    CheckSoftmax({"SoftmaxV2", {x}, {{"axes", std::vector<int64_t>{0, 1}}}});
  }
}

TEST_F(Accuracy, SoftmaxDownToDenormals) {
  CheckSoftmax({"SoftmaxV2", {RandomTensor(DType::kFloat, {100, 100}, 60, random_)}});
  CheckSoftmax({"SoftmaxV2", {RandomTensor(DType::kDouble, {100, 100}, 600, random_)}});
}

}  // namespace
}  // namespace opserve::testing
