#include "opserve/kernel_memory.h"

#include "core/status.h"
#include "kernels/aicpu/state.h"
#include "opserve/op_log.h"

namespace opserve {
namespace {

// Null, with the call failed, if this context may not replace the output's memory.
aicpu::Tensor::Impl* ReplaceableOutput(const aicpu::CpuKernelContext& ctx, uint32_t index) {
  aicpu::KernelRun& run = ctx.impl().run;
  if (run.call.prototype->info.RunsInBlocks()) {
    run.Fail(Internal("the kernel runs in blocks, so it cannot replace an output's memory"));
  } else if (index >= ctx.GetOutputsSize()) {
    run.Fail(Internal("the kernel asked for output ", index, " of ", ctx.GetOutputsSize()));
  } else {
    return &ctx.Output(index)->impl();
  }
  return nullptr;
}

}  // namespace

void* AllocateOutput(const aicpu::CpuKernelContext& ctx, uint32_t output,
                     const std::vector<int64_t>& dims) {
  aicpu::Tensor::Impl* tensor = ReplaceableOutput(ctx, output);
  if (tensor == nullptr) return nullptr;
  aicpu::KernelRun& run = ctx.impl().run;
  const std::string purpose = Cat("output \"", run.call.outputs.tensors[output].name, "\"");
  const absl::StatusOr<size_t> bytes = ByteSize(static_cast<DType>(tensor->data_type), dims);
  if (!bytes.ok()) {
    run.Fail(WithContext(purpose, bytes.status()));
    return nullptr;
  }
  tensor->shape.SetDimSizes(dims);
  tensor->SetBuffer(run.Allocate(purpose, *bytes, run.host.allocator, run.host.output_fill));
  return tensor->data;
}

void* AllocateOutput(aicpu::Tensor& output, const std::vector<int64_t>& dims) {
  if (aicpu::CpuKernelContext::Impl* owner = output.impl().output_of) {
    for (uint32_t i = 0; i < owner->outputs.size(); ++i) {
      if (&owner->outputs[i].state != &output.impl()) continue;
      return AllocateOutput(aicpu::CpuKernelContext(*owner), i, dims);
    }
  }
  OpLog(OpLogLevel::kError, "the kernel asked for output memory for a tensor that is no output");
  return nullptr;
}

bool ShareInputAsOutput(const aicpu::CpuKernelContext& ctx, uint32_t input, uint32_t output) {
  aicpu::Tensor::Impl* tensor = ReplaceableOutput(ctx, output);
  if (tensor == nullptr) return false;
  if (input >= ctx.GetInputsSize()) {
    ctx.impl().run.Fail(
        Internal("the kernel asked for input ", input, " of ", ctx.GetInputsSize()));
    return false;
  }
  tensor->SetBuffer(ctx.Input(input)->impl().buffer);
  return true;
}

std::shared_ptr<void> AllocateScratch(const aicpu::CpuKernelContext& ctx, size_t bytes) {
  aicpu::KernelRun& run = ctx.impl().run;
  Allocator& allocator = run.host.scratch == nullptr ? run.host.allocator : *run.host.scratch;
  return run.Allocate("scratch memory", bytes, allocator, std::byte{0}).shared_data();
}

}  // namespace opserve
