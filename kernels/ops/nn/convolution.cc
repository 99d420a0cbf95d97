#include "kernels/loops/conv/convolution.h"

#include <optional>
#include <string>
#include <string_view>

#include "kernels/loops/kernel_of.h"
#include "kernels/ops/nn/windows.h"

namespace aicpu {
namespace {

std::string_view FilterLayoutOf(const Tensor* filter, std::string_view data_format) {
  const bool is_3d = data_format.size() == 5;
  switch (filter->GetTensorShape()->GetFormat()) {
    case FORMAT_NCHW:
    case FORMAT_NCDHW:
      return is_3d ? "NCDHW" : "NCHW";
    case FORMAT_NHWC:
    case FORMAT_NDHWC:
      return is_3d ? "NDHWC" : "NHWC";
    case FORMAT_ND:
      if (data_format[1] == 'C') return data_format;
      [[fallthrough]];
    default:
      return is_3d ? "DHWCN" : "HWCN";
  }
}

uint32_t ComputeConvolution(const CpuKernelContext& ctx, bool is_transposed) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const uint32_t first = is_transposed ? 1 : 0;  // After input_size.
  const std::string layout = ctx.GetAttr("data_format")->GetString();
  DenseOperand x(ctx, ctx.Input(first), layout);
  DenseOperand filter(ctx, ctx.Input(first + 1), FilterLayoutOf(ctx.Input(first + 1), layout));
  std::optional<DenseOperand> bias;
  if (ctx.Input(first + 2) != nullptr) bias.emplace(ctx, ctx.Input(first + 2));
  DenseOperand y(ctx, ctx.Output(0), layout);
  if (!x.Load() || !filter.Load() || (bias && !bias->Load()) || !y.Reserve()) {
    return KERNEL_STATUS_INNER_ERROR;
  }

  const int64_t groups = ctx.GetAttr("groups")->GetInt();
  const WindowLists lists = {filter.dims(), ctx.GetAttr("strides")->GetListInt(),
                             ctx.GetAttr("dilations")->GetListInt(),
                             ctx.GetAttr("pads")->GetListInt()};
  const auto operands = [&]<typename T>() -> Convolution<T> {
    return {.window = is_transposed ? WindowOver(y, x, lists) : WindowOver(x, y, lists),
            .images = x.dims()[0],
            .groups = groups,
            .x_channels = x.dims()[1] / groups,
            .y_channels = y.dims()[1] / groups,
            .x = x.data<T>(),
            .filter = filter.data<T>(),
            .bias = bias ? bias->data<T>() : nullptr,
            .y = y.data<T>()};
  };
  const KernelWorkers workers(ctx);
  const auto convolve_floats = [&]<typename T>() {
    const Convolution<T> conv = operands.operator()<T>();
    return is_transposed ? ConvolveTransposed(workers, conv) : Convolve(workers, conv);
  };
  const bool has_finished = ctx.Output(0)->GetDataType() == DT_INT32
                                ? Convolve(workers, operands.operator()<uint32_t>())
                                : WithDenseFloat(ctx.Output(0), convolve_floats);
  return StatusOfFinishing(has_finished && y.Store());
}

using ConvolutionKernel = KernelOf<ComputeConvolution, false>;
using TransposedConvolutionKernel = KernelOf<ComputeConvolution, true>;

REGISTER_CPU_KERNEL("Conv2D", ConvolutionKernel);
REGISTER_CPU_KERNEL("Conv3D", ConvolutionKernel);
REGISTER_CPU_KERNEL("Conv2DTranspose", TransposedConvolutionKernel);
REGISTER_CPU_KERNEL("Conv3DTranspose", TransposedConvolutionKernel);

}  // namespace
}  // namespace aicpu
