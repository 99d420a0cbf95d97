// Between a kernel's context and the loops over images, which know one layout and no narrow floats.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "cpu_context.h"
#include "kernels/loops/workers.h"
#include "status.h"

namespace aicpu {

class KernelWorkers final : public Workers {
 public:
  explicit KernelWorkers(const CpuKernelContext& ctx) : ctx_(ctx) {}

  bool ForEach(int64_t count, int64_t item_cost, int64_t scratch_bytes, Work work) const override;
  bool ShouldStop() const override { return CpuKernelUtils::IsCancelled(ctx_); }
  int threads() const override { return static_cast<int>(CpuKernelUtils::GetCPUNum(ctx_)); }

 private:
  const CpuKernelContext& ctx_;
};

// A tensor with its axes in the order NCDHW, and in float32 if it is narrower. That is the tensor
// itself where it can be, and else a copy. Methods return false if out of memory or cancelled.
class DenseOperand {
 public:
  // `layout` has a letter for each axis, as in "HWCN". Without one, the axes stay in their order.
  DenseOperand(const CpuKernelContext& ctx, const Tensor* tensor, std::string_view layout = {});

  // For an input.
  bool Load();
  // For an output, before and after it is computed.
  bool Reserve();
  bool Store();

  const std::vector<int64_t>& dims() const { return dims_; }
  // Which of the tensor's axes each is.
  const std::vector<size_t>& axes() const { return axes_; }
  template <typename T>
  T* data() const {
    return static_cast<T*>(widened_ ? widened_.get() : Reordered());
  }

 private:
  void* Reordered() const { return reordered_ ? reordered_.get() : tensor_.GetData(); }
  bool Reorder(bool is_loading) const;
  bool ConvertAll(bool is_loading) const;

  const CpuKernelContext& ctx_;
  const Tensor& tensor_;
  std::vector<size_t> axes_;
  std::vector<int64_t> dims_;
  std::shared_ptr<void> reordered_;
  std::shared_ptr<void> widened_;
};

// Calls `compute`, a lambda such as `[&]<typename T>() {...}`, with the type that a tensor of
// floats has as a DenseOperand.
template <typename Compute>
bool WithDenseFloat(const Tensor* tensor, const Compute& compute) {
  return tensor->GetDataType() == DT_DOUBLE ? compute.template operator()<double>()
                                            : compute.template operator()<float>();
}

// The context already knows why a kernel did not finish.
inline uint32_t StatusOfFinishing(bool has_finished) {
  return has_finished ? KERNEL_STATUS_OK : KERNEL_STATUS_INNER_ERROR;
}

}  // namespace aicpu
