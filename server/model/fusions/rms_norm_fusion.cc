#include "server/model/fusions/rms_norm_fusion.h"

#include "kernels/loops/chain/rms_norm.h"

namespace opserve {
namespace {

struct FittedRmsNorm final : Fusion::Fitted {
  int64_t columns = 0;
};

constexpr int64_t kRmsNormCostPerElement = 3;

}  // namespace

std::unique_ptr<const Fusion::Fitted> RmsNormFusion::Fit(Site& site) const {
  auto fitted = std::make_unique<FittedRmsNorm>();
  fitted->columns = site.ShapeOf(x_).back();
  if (scale_ && site.CountOf(*scale_) != fitted->columns) return nullptr;
  fitted->may_overwrite = {fitted->AddInput({x_})};
  if (scale_) fitted->AddInput({*scale_});
  fitted->cost = std::min(site.CountOf(x_), int64_t{1} << 40) * kRmsNormCostPerElement;
  return fitted;
}

void RmsNormFusion::Compute(StepWorkers& workers, const Operands& call) const {
  const int64_t columns = static_cast<const FittedRmsNorm&>(call.shaped).columns;
  const std::span<float> y = call.outputs[0].As<float>();
  const auto work = [&](int64_t begin, int64_t end, void* /*scratch*/) {
    aicpu::NormalizeRowsByRms(call.In<float>(0) + begin * columns,
                              scale_ ? call.In<float>(1) : nullptr, epsilon_, end - begin, columns,
                              &y[begin * columns]);
  };
  workers.ForEach(std::ssize(y) / columns, columns * kRmsNormCostPerElement, 0, work);
}

}  // namespace opserve
