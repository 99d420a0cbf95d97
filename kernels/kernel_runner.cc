#include "kernels/kernel_runner.h"

#include <algorithm>

#include "core/status.h"
#include "kernels/aicpu/state.h"
#include "status.h"

namespace aicpu {

bool KernelRun::RunBlocks(int64_t count, absl::FunctionRef<void(int64_t)> block) {
  if (count > 1) {
    const std::lock_guard lock(mutex_);
    most_blocks_ = std::max(most_blocks_, count);
  }
  host.pool.ParallelFor(count, [&](int64_t index) {
    if (ShouldStop()) return;
    const opserve::OpLogCapture::Scope scope(log);
    block(index);
  });
  return !failed();
}

bool KernelRun::ShouldStop() {
  Fail(host.cancellation.Check());
  return failed();
}

opserve::Buffer KernelRun::Allocate(std::string_view purpose, size_t bytes,
                                    opserve::Allocator& allocator, std::byte fill) {
  absl::StatusOr<opserve::Buffer> buffer = allocator.Allocate(bytes);
  if (!buffer.ok()) {
    Fail(opserve::WithContext(purpose, buffer.status()));
    return {};
  }
  if (!call.prototype->info.writes_every_byte) std::fill_n(buffer->data(), bytes, fill);
  return *std::move(buffer);
}

void KernelRun::Fail(absl::Status status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  failure_.Update(std::move(status));
  failed_ = true;
}

}  // namespace aicpu

namespace opserve {
namespace {

using Context = aicpu::CpuKernelContext;

absl::Status StatusOfReturnCode(uint32_t code) {
  if (code == aicpu::KERNEL_STATUS_OK) return absl::OkStatus();
  if (code == aicpu::KERNEL_STATUS_PARAM_INVALID) return InvalidArgument("");
  return Internal(kKernelReturnedCode, static_cast<int32_t>(code));
}

void Compute(KernelFactory factory, Context::Impl& state) {
  Context context(state);
  const absl::StatusOr<uint32_t> code =
      state.run.log.Call("the kernel", [&] { return factory()->Compute(context); });
  state.run.Fail(code.ok() ? StatusOfReturnCode(*code) : code.status());
}

// Copies into `outputs` what the kernel changed from `before`, which may be the same tensors.
absl::Status TakeChanges(Context::Impl& state, const std::vector<Tensor>& before,
                         std::vector<Tensor>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [shape, left, handle] = state.outputs[i];
    if (left.data != left.buffer.data()) {
      return Internal("the kernel pointed output \"", before[i].name,
                      "\" at its own memory with SetData; use opserve::AllocateOutput");
    }
    const auto dtype = static_cast<DType>(left.data_type);
    const auto format = static_cast<Format>(shape.format);
    if (shape.dims != before[i].shape) outputs[i].shape = shape.dims;
    if (dtype != before[i].dtype) outputs[i].dtype = dtype;
    if (format != before[i].format) outputs[i].format = format;
    outputs[i].data = left.buffer;
  }
  return absl::OkStatus();
}

void RunOnce(KernelFactory factory, aicpu::KernelRun& run, std::vector<Tensor>& outputs) {
  Context::Impl state(run, 0);
  Compute(factory, state);
  run.Fail(TakeChanges(state, outputs, outputs));
}

void RunInBlocks(KernelFactory factory, aicpu::KernelRun& run, std::vector<Tensor>& outputs) {
  std::mutex mutex;
  std::vector<Tensor> changed = outputs;
  run.RunBlocks(run.host.block_count, [&](int64_t block_id) {
    Context::Impl state(run, block_id);
    Compute(factory, state);
    const std::lock_guard lock(mutex);
    run.Fail(TakeChanges(state, outputs, changed));
  });
  outputs = std::move(changed);
}

absl::Status WithLoggedErrors(const absl::Status& failure, const std::string& logged) {
  if (failure.message().empty()) {
    return {failure.code(),
            logged.empty() ? "the kernel refused the call without saying why" : logged};
  }
  return logged.empty() ? failure
                        : absl::Status(failure.code(), Cat(failure.message(), ": ", logged));
}

}  // namespace

absl::StatusOr<int64_t> RunKernel(KernelFactory factory, BoundCall& call, const KernelHost& host) {
  aicpu::KernelRun run(call, host);
  if (host.block_count > 1) {
    RunInBlocks(factory, run, call.outputs.tensors);
  } else {
    RunOnce(factory, run, call.outputs.tensors);
  }
  if (run.failed()) return WithLoggedErrors(run.failure(), run.log.TakeErrors());
  return run.most_blocks();
}

}  // namespace opserve
