// Elementwise nodes on floats, as the steps of a chain.
#pragma once

#include <optional>
#include <vector>

#include "kernels/loops/chain/chain.h"
#include "server/model/fusions/fusion.h"
#include "server/model/fusions/view.h"

namespace opserve {

struct Formula {
  struct Term {
    enum class Kind { kValue, kNumber, kStep, kSeed };  // The seed is what a product gives.

    friend bool operator==(const Term&, const Term&) = default;

    Kind kind = Kind::kSeed;
    int32_t index = 0;  // Of a value or a step.
    float number = 0;
  };

  struct Step {
    aicpu::ChainOp op;
    Term a;
    Term b;             // Again a, if there is only one.
    ir::ValueId value;  // What the terms are broadcast to.
  };

  // Whether every step is on as many elements as `result` has, in the same order.
  bool IsUniform(Fusion::Site& site, ir::ValueId result, Layout layout) const;

  std::vector<Step> steps;
};

// A value, broadcast to the shape of another and in the order of that one's layout.
struct Broadcast {
  Broadcast(Fusion::Site& site, ir::ValueId value, ir::ValueId to, Layout layout);

  // As a matrix with rows of that length. Nothing unless those are dense or of one value.
  std::optional<aicpu::ChainOperand> InRowsOf(int64_t columns) const;
  // The longest rows that could be so.
  int64_t LongestRow() const;

  Fusion::Input input;
  int64_t count;
  View view;
};

// A formula for the shapes of a call.
class FittedChain {
 public:
  using Pointers = absl::InlinedVector<const float*, aicpu::Chain::kMostOperands>;

  // Takes the steps from `first` on; the one before then counts as the seed. Adds their inputs to
  // `fitted`, whose layout is set.
  static std::optional<FittedChain> Fit(const Formula& formula, size_t first, int64_t columns,
                                        Fusion::Site& site, Fusion::Fitted& fitted);

  const aicpu::Chain& chain() const { return chain_; }
  // The seed is in the output.
  Pointers OperandsOf(const StepKernel::Operands& call) const;

 private:
  aicpu::Chain chain_;
  std::vector<Formula::Term> operands_;  // A value's index is among the inputs.
};

}  // namespace opserve
