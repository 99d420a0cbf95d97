#include "clip_by_global_norm_kernels.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "kernel_log.h"
#include "status.h"

namespace aicpu {
namespace {

const char* const kOpType = "ClipByGlobalNorm";

// In double, where no float's square overflows.
template <typename T>
double JointNorm(const CpuKernelContext& ctx, uint32_t tensors) {
  double squares = 0;
  for (uint32_t tensor = 0; tensor < tensors; ++tensor) {
    const auto* x = static_cast<const T*>(ctx.Input(tensor)->GetData());
    const int64_t total = ctx.Input(tensor)->NumElements();
    for (int64_t i = 0; i < total; ++i) {
      const auto value = static_cast<double>(x[i]);
      squares += value * value;
    }
  }
  return std::sqrt(squares);
}

template <typename T>
void Scale(const Tensor& input, double factor, const Tensor& output) {
  const auto* x = static_cast<const T*>(input.GetData());
  std::transform(x, x + input.NumElements(), static_cast<T*>(output.GetData()),
                 [factor](T value) { return static_cast<T>(factor * static_cast<double>(value)); });
}

// A kernel sees flat lists: the inputs x0 ... x(N-1), then known_norm only if it was given; and
// the outputs y0 ... y(N-1), then norm.
template <typename T>
uint32_t Clip(const CpuKernelContext& ctx) {
  const auto tensors = static_cast<uint32_t>(ctx.GetAttr("N")->GetInt());
  const bool has_known_norm = ctx.GetInputsSize() > tensors;
  const double norm = has_known_norm ? *static_cast<const float*>(ctx.Input(tensors)->GetData())
                                     : JointNorm<T>(ctx, tensors);

  const double clip_norm = ctx.GetAttr("clip_norm")->GetFloat();
  const double factor = clip_norm / std::max(norm, clip_norm);
  for (uint32_t tensor = 0; tensor < tensors; ++tensor) {
    Scale<T>(*ctx.Input(tensor), factor, *ctx.Output(tensor));
  }
  *static_cast<float*>(ctx.Output(tensors)->GetData()) = static_cast<float>(norm);
  return KERNEL_STATUS_OK;
}

}  // namespace

uint32_t ClipByGlobalNormCpuKernel::Compute(CpuKernelContext& ctx) {
  const DataType dtype = ctx.Input(0)->GetDataType();
  switch (dtype) {
    case DT_FLOAT16:
      return Clip<Eigen::half>(ctx);
    case DT_FLOAT:
      return Clip<float>(ctx);
    default:
      KERNEL_LOG_ERROR("x has the unsupported dtype %d", dtype);
      return KERNEL_STATUS_PARAM_INVALID;
  }
}

REGISTER_CPU_KERNEL(kOpType, ClipByGlobalNormCpuKernel);

}  // namespace aicpu
