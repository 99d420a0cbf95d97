// Several elementwise operations on floats, in one pass over memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/workers.h"

namespace aicpu {

// Each is its operator's formula, but for Gelu.
enum class ChainOp : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kLeakyRelu,  // By the slope b.
  kRelu,
  kNeg,
  kAbs,
  kSqrt,
  kExp,
  kTanh,
  kSigmoid,
  kGelu,
  kGeluByErf,  // The same, but NaN at -inf, as its spelled-out form is.
};

// How an operand is broadcast to the result, which is a dense matrix.
struct ChainOperand {
  StridedAxes rows = {};
  // Rows are `row_stride` apart within each run of this many.
  int64_t run = INT64_MAX;
  int64_t row_stride = 0;
  bool varies_in_row = true;  // Then its rows are dense.
};

struct Chain {
  static constexpr size_t kMostSteps = 16;
  static constexpr size_t kMostOperands = 12;

  // Its arguments number the operands, and after kMostOperands the steps.
  struct Step {
    ChainOp op;
    uint8_t a;
    uint8_t b;  // Again a, if there is only one.
  };

  int64_t columns = 0;
  std::vector<ChainOperand> operands;
  std::vector<Step> steps;  // The last gives the result.
};

// Computes a part of `y`, on this thread. An operand that is laid out as `y` may be `y`.
void RunChain(const Chain& chain, std::span<const float* const> operands, float* y, StepRange rows,
              StepRange columns);

// For an element, in vectorized additions.
int64_t CostOf(const Chain& chain);

}  // namespace aicpu
