#include "leaky_relu_kernels.h"

#include <Eigen/Core>
#include <algorithm>

#include "kernel_log.h"
#include "status.h"

namespace aicpu {
namespace {

const char* const kOpType = "LeakyReluCust";

struct Share {
  int64_t begin;
  int64_t end;
};

// Compute runs once for each block, in parallel, and each run sees the whole tensors. The shares
// cover every element once, and differ in size by one at most.
Share ShareOfThisBlock(const CpuKernelContext& ctx, int64_t total) {
  const int64_t blocks = ctx.GetAttr("block_num")->GetInt();
  const int64_t block = ctx.GetAttr("block_id")->GetInt();
  const auto start_of = [=](int64_t id) {
    return id * (total / blocks) + std::min(id, total % blocks);
  };
  return {start_of(block), start_of(block + 1)};
}

// The product is taken in `Wide`, so that float16 is not limited to a float16 slope.
template <typename T, typename Wide = T>
uint32_t LeakyRelu(const CpuKernelContext& ctx) {
  const Wide slope = ctx.GetAttr("negative_slope")->GetFloat();
  const auto* x = static_cast<const T*>(ctx.Input(0)->GetData());
  auto* y = static_cast<T*>(ctx.Output(0)->GetData());
  const Share share = ShareOfThisBlock(ctx, ctx.Input(0)->NumElements());
  for (int64_t i = share.begin; i < share.end; ++i) {
    const auto value = static_cast<Wide>(x[i]);
    y[i] = static_cast<T>(value < 0 ? slope * value : value);
  }
  return KERNEL_STATUS_OK;
}

}  // namespace

uint32_t LeakyReluCustCpuKernel::Compute(CpuKernelContext& ctx) {
  const DataType dtype = ctx.Input(0)->GetDataType();
  switch (dtype) {
    case DT_FLOAT16:
      return LeakyRelu<Eigen::half, float>(ctx);
    case DT_FLOAT:
      return LeakyRelu<float>(ctx);
    case DT_DOUBLE:
      return LeakyRelu<double>(ctx);
    default:
      KERNEL_LOG_ERROR("x has the unsupported dtype %d", dtype);
      return KERNEL_STATUS_PARAM_INVALID;
  }
}

REGISTER_CPU_KERNEL(kOpType, LeakyReluCustCpuKernel);

}  // namespace aicpu
