// The steps take turns on a patch of the result that is small enough for the first-level cache.
#include "kernels/loops/chain/chain.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/chain/chain.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/chain/quick_gelu-inl.h"
#include "kernels/loops/reduce/combiners-inl.h"
#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using Floats = hn::Vec<WideTag<float>>;

constexpr int64_t kPatchSize = 1024;
constexpr int64_t kMostPatchRows = 32;

// A column stride of 0 repeats a row's first vector.
struct PatchSource {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

struct PatchStep {
  int64_t rows;
  int64_t columns;
  PatchSource a;
  PatchSource b;
  float* to;
  int64_t to_stride;
};

template <class Formula>
HWY_NOINLINE void MapPatch(PatchStep step, Formula formula) {
  const WideTag<float> d;
  const Floats one = hn::Set(d, 1);
  for (int64_t row = 0; row < step.rows; ++row) {
    const float* const a = step.a.data + row * step.a.row_stride;
    const float* const b = step.b.data + row * step.b.row_stride;
    float* const to = step.to + row * step.to_stride;
    ForEachVector<float>(step.columns, [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      const Floats first = LoadUpTo(lanes, d, a + i * step.a.column_stride, one);
      if constexpr (std::is_invocable_v<Formula, WideTag<float>, Floats>) {
        StoreUpTo(lanes, formula(d, first), d, to + i);
      } else {
        const Floats second = LoadUpTo(lanes, d, b + i * step.b.column_stride, one);
        StoreUpTo(lanes, formula(d, first, second), d, to + i);
      }
    });
  }
}

template <ChainOp kOp>
struct BinaryFormula {
  HWY_INLINE Floats operator()(WideTag<float> d, Floats a, Floats b) const {
    if constexpr (kOp == ChainOp::kAdd) return hn::Add(a, b);
    if constexpr (kOp == ChainOp::kSub) return hn::Sub(a, b);
    if constexpr (kOp == ChainOp::kMul) return hn::Mul(a, b);
    if constexpr (kOp == ChainOp::kDiv) return hn::Div(a, b);
    return hn::IfThenElse(hn::Lt(a, hn::Zero(d)), hn::Mul(a, b), a);
  }
};

template <ChainOp kOp>
struct UnaryFormula {
  HWY_INLINE Floats operator()(WideTag<float> d, Floats x) const {
    if constexpr (kOp == ChainOp::kRelu) return Rectified(d, x);
    if constexpr (kOp == ChainOp::kNeg) return hn::Neg(x);
    if constexpr (kOp == ChainOp::kAbs) return hn::Abs(x);
    if constexpr (kOp == ChainOp::kSqrt) return hn::Sqrt(x);
    if constexpr (kOp == ChainOp::kExp) return FullRangeExp(d, x);
    const auto is_lowest = hn::Eq(x, hn::Set(d, -std::numeric_limits<float>::infinity()));
    return hn::IfThenElse(is_lowest, hn::NaN(d), QuickGelu()(d, x));
  }
};

void RunStep(ChainOp op, const PatchStep& step) {
  using enum ChainOp;
  switch (op) {
    case kAdd:
      return MapPatch(step, BinaryFormula<kAdd>());
    case kSub:
      return MapPatch(step, BinaryFormula<kSub>());
    case kMul:
      return MapPatch(step, BinaryFormula<kMul>());
    case kDiv:
      return MapPatch(step, BinaryFormula<kDiv>());
    case kMax:
      return MapPatch(step, LargerOfTwo());
    case kMin:
      return MapPatch(step, SmallerOfTwo());
    case kLeakyRelu:
      return MapPatch(step, BinaryFormula<kLeakyRelu>());
    case kRelu:
      return MapPatch(step, UnaryFormula<kRelu>());
    case kNeg:
      return MapPatch(step, UnaryFormula<kNeg>());
    case kAbs:
      return MapPatch(step, UnaryFormula<kAbs>());
    case kSqrt:
      return MapPatch(step, UnaryFormula<kSqrt>());
    case kExp:
      return MapPatch(step, UnaryFormula<kExp>());
    case kTanh:
      return MapPatch(step, HyperbolicTangent());
    case kSigmoid:
      return MapPatch(step, Logistic());
    case kGelu:
      return MapPatch(step, QuickGelu());
    case kGeluByErf:
      return MapPatch(step, UnaryFormula<kGeluByErf>());
  }
}

// For each step, the first buffer that holds nothing which is still needed after it.
std::array<uint8_t, Chain::kMostSteps> ChooseBuffers(const Chain& chain) {
  std::array<size_t, Chain::kMostOperands + Chain::kMostSteps> last_use = {};
  for (size_t i = 0; i < chain.steps.size(); ++i) {
    last_use[chain.steps[i].a] = last_use[chain.steps[i].b] = i;
  }
  std::array<uint8_t, Chain::kMostSteps> buffers = {};
  std::array<size_t, Chain::kMostSteps> held_until = {};
  for (size_t i = 0; i < chain.steps.size(); ++i) {
    while (held_until[buffers[i]] > i) ++buffers[i];
    held_until[buffers[i]] = last_use[Chain::kMostOperands + i];
  }
  return buffers;
}

}  // namespace

void RunChainOnTarget(const Chain& chain, std::span<const float* const> operands, float* y,
                      StepRange rows, StepRange columns) {
  constexpr int64_t kStep = kLanes<float>;
  const WideTag<float> d;
  HWY_ALIGN float buffers[Chain::kMostSteps][kPatchSize];
  HWY_ALIGN float repeated[Chain::kMostOperands][kMostPatchRows * kStep];
  const std::array buffer_of = ChooseBuffers(chain);
  std::array<PatchSource, Chain::kMostOperands + Chain::kMostSteps> sources;

  const int64_t width = CeilDiv(std::min(columns.size(), kPatchSize), kStep) * kStep;
  const int64_t most_rows = std::min(kPatchSize / width, kMostPatchRows);
  for (int64_t row = rows.begin, height = 0; row < rows.end; row += height) {
    height = std::min(most_rows, rows.end - row);
    for (const ChainOperand& operand : chain.operands) {
      if (row + height > operand.run) height = std::min(height, operand.run - row % operand.run);
    }
    for (int64_t column = columns.begin; column < columns.end; column += width) {
      for (size_t i = 0; i < operands.size(); ++i) {
        const ChainOperand& operand = chain.operands[i];
        const float* const first = operands[i] + operand.rows.OffsetOf(row);
        if (operand.varies_in_row) {
          sources[i] = {first + column, operand.row_stride, 1};
          continue;
        }
        const bool is_single = operand.row_stride == 0;
        for (int64_t j = 0; j < (is_single ? 1 : height); ++j) {
          hn::Store(hn::Set(d, first[j * operand.row_stride]), d, repeated[i] + j * kStep);
        }
        sources[i] = {repeated[i], is_single ? 0 : kStep, 0};
      }
      for (size_t i = 0; i < chain.steps.size(); ++i) {
        const auto [op, a, b] = chain.steps[i];
        const bool is_last = i + 1 == chain.steps.size();
        float* const to = is_last ? y + row * chain.columns + column : buffers[buffer_of[i]];
        RunStep(op, {height, std::min(width, columns.end - column), sources[a], sources[b], to,
                     is_last ? chain.columns : width});
        sources[Chain::kMostOperands + i] = {to, width, 1};
      }
    }
  }
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(RunChainOnTarget);

void RunChain(const Chain& chain, std::span<const float* const> operands, float* y, StepRange rows,
              StepRange columns) {
  HWY_DYNAMIC_DISPATCH(RunChainOnTarget)(chain, operands, y, rows, columns);
}

int64_t CostOf(const Chain& chain) {
  int64_t cost = 1;
  for (const Chain::Step& step : chain.steps) cost += step.op >= ChainOp::kSqrt ? 6 : 1;
  return cost;
}

}  // namespace aicpu
#endif
