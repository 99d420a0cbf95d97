// An operator as its authors write them, built as C++14 against the public headers alone.
#include "cpu_kernel.h"
#include "graph/operator_reg.h"

namespace ge {

REG_OP(HalfScale)
    .INPUT(x, TensorType({DT_FLOAT16}))
    .OUTPUT(y, TensorType({DT_FLOAT16}))
    .ATTR(factor, Float, 2.0)
    .OP_END_FACTORY_REG(HalfScale);

IMPLEMT_VERIFIER(HalfScale, HalfScaleVerify) {
  if (op.get_attr_factor() != 0) return GRAPH_SUCCESS;
  OP_LOGE(op.GetName().c_str(), "factor must not be %f", op.get_attr_factor());
  return GRAPH_FAILED;
}
VERIFY_FUNC_REG(HalfScale, HalfScaleVerify);

IMPLEMT_INFERFUNC(HalfScale, HalfScaleInfer) {
  return op.update_output_desc_y(op.get_input_desc_x());
}
INFER_FUNC_REG(HalfScale, HalfScaleInfer);

// The first registration wins, so this one never runs.
IMPLEMT_COMMON_INFERFUNC(LateInfer) { return GRAPH_FAILED; }
COMMON_INFER_FUNC_REG(HalfScale, LateInfer);

OPSERVE_OP_INFO(HalfScale).Description("Scales.\nIn half precision.").Set("opInfo.engine", "any");

}  // namespace ge

namespace {
const char* const kHalfScale = "HalfScale";
}

namespace aicpu {

class HalfScaleCpuKernel : public CpuKernel {
 protected:
  uint32_t Compute(CpuKernelContext& ctx) override {
    CUST_KERNEL_LOG_DEBUG(ctx, "scaling %ld values", ctx.Input(0)->NumElements());
    KERNEL_CHECK_NULLPTR(ctx.GetAttr("factor"), 1, "no factor")
    const Eigen::half factor(ctx.GetAttr("factor")->GetFloat());
    const auto* x = static_cast<Eigen::half*>(ctx.Input(0)->GetData());
    auto* y = static_cast<Eigen::half*>(ctx.Output(0)->GetData());
    return CpuKernelUtils::ParallelFor(ctx, ctx.Input(0)->NumElements(), 1,
                                       [&](size_t begin, size_t end) {
                                         for (size_t i = begin; i < end; ++i) y[i] = x[i] * factor;
                                       });
  }
};
REGISTER_CPU_KERNEL(kHalfScale, HalfScaleCpuKernel);

}  // namespace aicpu
