#pragma once

#include "server/model/fusions/formula.h"

namespace opserve {

// Elementwise nodes in one pass. A single one fits only where the channels come last.
class ChainFusion final : public Fusion {
 public:
  explicit ChainFusion(Formula formula) : formula_(std::move(formula)) {}

  std::string_view name() const override { return "Elementwise"; }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;

 private:
  void Compute(StepWorkers& workers, const Operands& call) const override;

  Formula formula_;
};

}  // namespace opserve
