#pragma once

#include <memory>

#include "kernels/loops/gemm/packed_matrix.h"
#include "server/model/fusions/fusion.h"

namespace opserve {

// Rows of a table that only exists packed, as the transposed weights of a product.
class PackedRowsFusion final : public Fusion {
 public:
  // REQUIRES: `table` holds floats, and `positions` int64s that lie within it.
  PackedRowsFusion(std::shared_ptr<const aicpu::PackedMatrix> table, ir::ValueId positions)
      : table_(std::move(table)), positions_(positions) {}

  std::string_view name() const override { return "PackedGather"; }
  std::unique_ptr<const Fitted> Fit(Site& site) const override;

 private:
  void Compute(StepWorkers& workers, const Operands& call) const override;

  std::shared_ptr<const aicpu::PackedMatrix> table_;
  ir::ValueId positions_;
};

}  // namespace opserve
