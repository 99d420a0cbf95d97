#include "server/model/fusions/packed_rows_fusion.h"

namespace opserve {
namespace {

// Each is in another cache line.
constexpr int64_t kPackedGatherCostPerElement = 16;

}  // namespace

std::unique_ptr<const Fusion::Fitted> PackedRowsFusion::Fit(Site& site) const {
  auto fitted = std::make_unique<Fitted>();
  fitted->AddInput({positions_});
  fitted->cost = std::min(site.CountOf(positions_), (int64_t{1} << 40) / table_->depth()) *
                 table_->depth() * kPackedGatherCostPerElement;
  return fitted;
}

void PackedRowsFusion::Compute(StepWorkers& workers, const Operands& call) const {
  const int64_t depth = table_->depth();
  const std::span<float> y = call.outputs[0].As<float>();
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = call.In<int64_t>(0)[i];
      const int64_t panel = column / table_->kernel().panel_columns;
      const int64_t stride = table_->RowBytesOf(panel) / aicpu::PackedMatrix::kWordBytes;
      const float* const from = reinterpret_cast<const float*>(table_->RowOf(panel, 0)) + column -
                                table_->ColumnsOf(panel).begin;
      for (int64_t k = 0; k < depth; ++k) y[i * depth + k] = from[k * stride];
    }
  };
  workers.ForEach(std::ssize(y) / depth, depth * kPackedGatherCostPerElement, 0, work);
}

}  // namespace opserve
