#pragma once

#include <optional>

#include "server/model/fusions/fusion.h"

namespace opserve {

// x / sqrt(mean(x^2) + epsilon), along the last axis and times any scale.
class RmsNormFusion final : public Fusion {
 public:
  RmsNormFusion(ir::ValueId x, std::optional<ir::ValueId> scale, float epsilon)
      : x_(x), scale_(scale), epsilon_(epsilon) {}

  std::string_view name() const override { return "RmsNorm"; }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;

 private:
  void Compute(StepWorkers& workers, const Operands& call) const override;

  ir::ValueId x_;
  std::optional<ir::ValueId> scale_;  // It varies only along the last axis.
  float epsilon_;
};

}  // namespace opserve
