// Rounding errors over whole ranges, on every SIMD target. Tests print the worst that they find.
#include <gtest/gtest.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/loops/convert.h"
#include "tests/kernels/ops/references.h"
#include "tests/kernels/ops/test_engine.h"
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

  void Check(const OpCall& call, Expectation (*reference)(const OpCall&)) {
    const Expectation expectation = reference(call);
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget simd(target);
      const Tensor y = Must(engine_->Run(call)).outputs[0];
      const Error error = WorstError(y, expectation.outputs[0].values);
      EXPECT_LE(error.ulps, expectation.max_ulps) << simd.name() << " at " << error.index;
      double& worst = worst_[call.op_type + " " + DTypeName(y.dtype)];
      worst = std::max(worst, error.ulps);
    }
  }

  // On the bit patterns first, first + step... up to last.
  template <typename Bits>
  void CheckAcos(DType dtype, uint64_t first, uint64_t last, uint64_t step) {
    std::vector<Bits> bits((last - first) / step + 1);
    for (size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<Bits>(first + i * step);
    Check({"Acos", {MakeTensor(dtype, {std::ssize(bits)}, bits)}}, ReferenceAcos);
  }

  std::mt19937_64 random_{1};

 private:
  const TestEngine engine_{2};
  std::map<std::string, double> worst_;
};

TEST_F(Accuracy, AcosOfEveryNarrowFloat) {
  CheckAcos<uint16_t>(DType::kFloat16, 0, UINT16_MAX, 1);
  CheckAcos<uint16_t>(DType::kBfloat16, 0, UINT16_MAX, 1);
}

TEST_F(Accuracy, AcosAcrossAllExponents) {
  CheckAcos<uint32_t>(DType::kFloat, 0, UINT32_MAX, 65'521);
  CheckAcos<uint64_t>(DType::kDouble, 0, UINT64_MAX, UINT64_MAX / 65'521);
}

TEST_F(Accuracy, AcosAcrossItsDomain) {
  for (const DType dtype : {DType::kFloat, DType::kDouble}) {
    Check({"Acos", {RandomTensor(dtype, {200'000}, 1, random_)}}, ReferenceAcos);
  }
}

TEST_F(Accuracy, AcosWhereItIsSteepAndWhereItsFormulaChanges) {
  constexpr uint64_t kReach = 2000;
  for (const float x : {-1.0F, -0.5F, 0.5F, 1.0F}) {
    const auto single = std::bit_cast<uint32_t>(x);
    const auto twice = std::bit_cast<uint64_t>(double{x});
    CheckAcos<uint32_t>(DType::kFloat, single - kReach, single + kReach, 1);
    CheckAcos<uint64_t>(DType::kDouble, twice - kReach, twice + kReach, 1);
  }
}

TEST_F(Accuracy, SoftmaxOverLongAxes) {
  for (const DType dtype : {DType::kFloat16, DType::kBfloat16, DType::kFloat, DType::kDouble}) {
    const Tensor x = RandomTensor(dtype, {100'000, 2}, 2, random_);
    Check({"SoftmaxV2", {x}, {{"axes", std::vector<int64_t>{0}}}}, ReferenceSoftmax);
    Check({"SoftmaxV2", {x}, {{"axes", std::vector<int64_t>{0, 1}}}}, ReferenceSoftmax);
  }
}

TEST_F(Accuracy, SoftmaxDownToDenormals) {
  Check({"SoftmaxV2", {RandomTensor(DType::kFloat, {100, 100}, 60, random_)}}, ReferenceSoftmax);
  Check({"SoftmaxV2", {RandomTensor(DType::kDouble, {100, 100}, 600, random_)}}, ReferenceSoftmax);
}

}  // namespace
}  // namespace opserve::testing
