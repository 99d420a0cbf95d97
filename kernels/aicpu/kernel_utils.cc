#include <algorithm>

#include "cpu_kernel_utils.h"
#include "kernels/aicpu/state.h"
#include "status.h"

namespace aicpu {
namespace {

// Enough to balance any pool; more would only add overhead for a kernel that asks for tiny ones.
constexpr int64_t kMostRanges = 1024;

int64_t DivideRoundingUp(int64_t positive, int64_t divisor) {
  return ((positive - 1) / divisor) + 1;
}

}  // namespace

uint32_t CpuKernelUtils::ParallelFor(const CpuKernelContext& ctx, int64_t total, int64_t per_unit,
                                     const std::function<void(int64_t, int64_t)>& work) {
  if (total <= 0) return KERNEL_STATUS_OK;
  if (const int64_t forced = ctx.impl().run.host.range_count; forced > 0) {
    per_unit = DivideRoundingUp(total, forced);
  }
  int64_t length = std::clamp<int64_t>(per_unit, 1, total);
  length *= DivideRoundingUp(DivideRoundingUp(total, length), kMostRanges);
  const bool finished = ctx.impl().run.RunBlocks(DivideRoundingUp(total, length), [&](int64_t i) {
    const int64_t begin = i * length;
    work(begin, begin + std::min(length, total - begin));
  });
  return finished ? KERNEL_STATUS_OK : KERNEL_STATUS_SHARDER_ERROR;
}

bool CpuKernelUtils::IsCancelled(const CpuKernelContext& ctx) {
  return ctx.impl().run.ShouldStop();
}

uint32_t CpuKernelUtils::GetCPUNum(const CpuKernelContext& ctx) {
  return ctx.impl().run.host.pool.threads() + 2;
}

std::shared_ptr<Tensor> CpuKernelUtils::CreateTensor() {
  return std::make_shared<Tensor>(
      std::make_shared<Tensor::Impl>(std::make_shared<TensorShape::Impl>()));
}

std::shared_ptr<TensorShape> CpuKernelUtils::CreateTensorShape() {
  return std::make_shared<TensorShape>(std::make_shared<TensorShape::Impl>());
}

}  // namespace aicpu
