#include <cmath>
#include <numbers>

#include "kernels/loops/chain/rms_norm.h"
#include "tests/kernels/loops/loop_test.h"

namespace opserve::testing {
namespace {

using aicpu::Chain;
using aicpu::ChainOp;

// Arithmetic rounds correctly, so a float is what it must give.
Bounded StepOf(ChainOp op, double a, double b) {
  const auto exactly = [](double y) { return Bounded{static_cast<float>(y)}; };
  const auto nearly = [](double y) {
    return y > kLargestFloat ? Bounded{HUGE_VAL}
                             : Bounded{y, 8 * kFloatRounding * std::abs(y) + 0x1p-148};
  };
  switch (op) {
    using enum ChainOp;
    case kAdd:
      return exactly(a + b);
    case kSub:
      return exactly(a - b);
    case kMul:
      return exactly(a * b);
    case kDiv:
      return exactly(a / b);
    case kMax:
      return {a > b || std::isnan(a) ? a : b};
    case kMin:
      return {a < b || std::isnan(a) ? a : b};
    case kLeakyRelu:
      return exactly(a < 0 ? a * b : a);
    case kRelu:
      return {a < 0 ? 0 : a};
    case kNeg:
      return {-a};
    case kAbs:
      return {std::abs(a)};
    case kSqrt:
      return exactly(std::sqrt(a));
    case kExp:
      return nearly(std::exp(a));
    case kTanh:
      return nearly(std::tanh(a));
    case kSigmoid:
      return nearly(1 / (1 + std::exp(-a)));
    case kGelu:
    case kGeluByErf:
      break;
  }
  if (a == -HUGE_VAL) return {op == ChainOp::kGelu ? 0 : kNan};
  const double y = a * std::erfc(-a / std::numbers::sqrt2) / 2;
  // QuickGelu gives up accuracy in the tail.
  return {y, std::abs(y) * (a >= -2 ? 2e-6 : a > -11 ? 5e-4 : 1) + 0x1p-148};
}

class Chains : public LoopTest {
 protected:
  // Of a result [any, kRun, columns], the operands vary along these axes.
  enum Varies { kInRow = 1, kInRun = 2, kByRun = 4, kEverywhere = 7 };
  static constexpr int64_t kRun = 37;

  static aicpu::ChainOperand OperandThat(int varies, int64_t runs, int64_t columns) {
    const int64_t width = varies & kInRow ? columns : 1;
    aicpu::ChainOperand operand = {.run = varies == kEverywhere ? INT64_MAX : kRun,
                                   .row_stride = varies & kInRun ? width : 0,
                                   .varies_in_row = (varies & kInRow) != 0};
    operand.rows.AddOuter(kRun, operand.row_stride);
    operand.rows.AddOuter(runs, varies & kByRun ? width * (varies & kInRun ? kRun : 1) : 0);
    return operand;
  }

  // Any of the operands, and of the steps before; but each step counts for the last.
  std::vector<Chain::Step> RandomSteps(int count, int operands) {
    using enum ChainOp;
    std::vector<Chain::Step> steps;
    for (int i = 0; i < count; ++i) {
      const int any = Below(operands + i);
      uint8_t a = i == 0 ? 0 : Chain::kMostOperands + i - 1;
      uint8_t b = any < operands ? any : Chain::kMostOperands + any - operands;
      if (Below(2) == 0) std::swap(a, b);
      steps.push_back({std::array{kAdd, kSub, kMul}[Below(3)], a, b});
    }
    return steps;
  }

  // Runs in place on a part of the first operand, whose other elements must stay.
  std::string Miss(const Chain& chain, aicpu::StepRange rows, aicpu::StepRange columns) {
    const int64_t count = (rows.end + 1) * chain.columns;
    std::vector<std::vector<float>> values(chain.operands.size());
    std::vector<const float*> operands(values.size());
    for (size_t i = 0; i < values.size(); ++i) operands[i] = (values[i] = Floats(count)).data();
    std::vector<Bounded> expected(count);
    for (int64_t at = 0; at < count; ++at) expected[at].value = operands[0][at];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        double terms[Chain::kMostOperands + Chain::kMostSteps];
        double* term = terms;
        for (const aicpu::ChainOperand& each : chain.operands) {
          *term = operands[term - terms][each.rows.OffsetOf(row) + each.varies_in_row * column];
          ++term;
        }
        term = terms + Chain::kMostOperands;
        for (const auto [op, a, b] : chain.steps) *term++ = StepOf(op, terms[a], terms[b]).value;
        expected[row * chain.columns + column].value = term[-1];
      }
    }
    Guarded<float> y(count);
    std::copy_n(std::exchange(operands[0], y.data()), count, y.data());
    RunChain(chain, operands, y.data(), rows, columns);
    return FirstMiss(y.data(), expected);
  }
};

OPSERVE_RUN_ON_EVERY_TARGET(Chains);

TEST_P(Chains, EachOperation) {
  constexpr float kSpecial[] = {0,    1,    1e-40, 1e-20,         2,         10.999, 11,
                                88.5, 89.0, 103.0, kLargestFloat, kInfinity, kNan};
  std::vector a = Floats(501);
  std::vector b = Floats(501);
  for (float& x : a) x *= 12;
  for (const float x : kSpecial) {
    for (const float other : {0.0F, -0.5F, kInfinity, kNan}) {
      a.insert(a.end(), {x, -x});
      b.insert(b.end(), 2, other);
    }
  }
  const int64_t count = std::ssize(a);
  for (int i = 0; i <= static_cast<int>(ChainOp::kGeluByErf); ++i) {
    const auto op = static_cast<ChainOp>(i);
    const Chain chain = {count, {2, DenseOperand(1, count)}, {{op, 0, op < ChainOp::kRelu}}};
    Guarded<float> y(count);
    RunChain(chain, std::array<const float*, 2>{a.data(), b.data()}, y.data(), {0, 1}, {0, count});
    std::vector<Bounded> expected(count);
    for (int64_t j = 0; j < count; ++j) expected[j] = StepOf(op, a[j], b[j]);
    EXPECT_EQ(FirstMiss(y.data(), expected), "") << "operation " << i;
  }
}

TEST_P(Chains, EachWayOfBroadcasting) {
  for (int varies = 0; varies <= kEverywhere; ++varies) {
    for (const int64_t columns : {1, 5, 17}) {
      const Chain chain = {columns,
                           {OperandThat(kEverywhere, 3, columns), OperandThat(varies, 3, columns)},
                           {{ChainOp::kSub, 1, 0}}};
      EXPECT_EQ(Miss(chain, {2, 2 * kRun + 3}, {0, columns}), "") << varies << ", " << columns;
    }
  }
}

TEST_P(Chains, RandomFormulasOnParts) {
  std::vector<int64_t> widths = {1023, 1024, 1025, 2051};  // Around patches.
  widths.insert(widths.end(), std::begin(kRaggedWidths), std::end(kRaggedWidths));
  for (const int64_t width : widths) {
    const int64_t first = Below(3);
    const bool is_longest = width % 8 == 7 && width < 100;
    const int operands = is_longest ? Chain::kMostOperands : 1 + Below(4);
    Chain chain = {.columns = first + width + Below(3),
                   .operands = {},
                   .steps = RandomSteps(is_longest ? Chain::kMostSteps : 1 + Below(6), operands)};
    for (int i = 0; i < operands; ++i) {
      chain.operands.push_back(OperandThat(i == 0 ? kEverywhere : Below(8), 2, chain.columns));
    }
    EXPECT_EQ(Miss(chain, {1, width > 100 ? 3 : 2 + Below(40)}, {first, first + width}), "")
        << width << " columns";
  }
}

TEST_P(Chains, RmsNorm) {
  constexpr int64_t kRows = 3;
  constexpr float kEpsilon = 0.125;
  for (const int64_t columns : {1, 3, 4, 7, 8, 9, 15, 16, 17, 65, 257, 513, 1025}) {
    std::vector x = Floats(kRows * columns);
    // The sum of this row's squares overflows, but not their mean.
    std::fill_n(x.begin(), columns, 1.5e19F);
    const std::vector scale = Floats(Below(2) * columns);
    std::vector<Bounded> expected;
    for (const float* row = x.data(); row < x.data() + x.size(); row += columns) {
      ProductSum squares;
      squares.Add(row, 1, row, 1, columns);
      const double root =
          std::sqrt(squares.Result().value / static_cast<double>(columns) + kEpsilon);
      for (int64_t j = 0; j < columns; ++j) {
        const double y = row[j] / root * (scale.empty() ? 1 : scale[j]);
        // No sum in float has more than 64 terms and the lanes; the root halves its error.
        expected.push_back({y, 48 * kFloatRounding * std::abs(y)});
      }
    }
    Guarded<float> y(kRows * columns);
    aicpu::NormalizeRowsByRms(x.data(), scale.empty() ? nullptr : scale.data(), kEpsilon, kRows,
                              columns, y.data());
    EXPECT_EQ(FirstMiss(y.data(), expected), "") << columns << " columns";
  }
}

}  // namespace
}  // namespace opserve::testing
