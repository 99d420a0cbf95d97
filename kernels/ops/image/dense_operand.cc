#include "kernels/ops/image/dense_operand.h"

#include <algorithm>
#include <numeric>

#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

namespace aicpu {

bool KernelWorkers::ForEach(int64_t count, int64_t item_cost, int64_t scratch_bytes,
                            Work work) const {
  const auto run = [&](int64_t begin, int64_t end) {
    if (scratch_bytes == 0) return work(begin, end, nullptr);
    // A refusal fails the call, which ForEachBlock then reports.
    const std::shared_ptr<void> scratch = opserve::AllocateScratch(ctx_, scratch_bytes);
    if (scratch != nullptr) work(begin, end, scratch.get());
  };
  return ForEachBlock(ctx_, count, item_cost, run) == KERNEL_STATUS_OK;
}

DenseOperand::DenseOperand(const CpuKernelContext& ctx, const Tensor* tensor,
                           std::string_view layout)
    : ctx_(ctx), tensor_(*tensor), dims_(DimsOf(tensor)) {
  axes_.resize(dims_.size());
  std::iota(axes_.begin(), axes_.end(), 0);
  if (layout.empty()) return;
  const std::string_view letters = layout.size() == 4 ? "NCHW" : "NCDHW";
  const std::vector<int64_t> given = dims_;
  for (size_t i = 0; i < axes_.size(); ++i) {
    axes_[i] = layout.find(letters[i]);
    dims_[i] = given[axes_[i]];
  }
}

bool DenseOperand::Reserve() {
  if (tensor_.NumElements() == 0) return true;
  if (!std::ranges::is_sorted(axes_)) {
    reordered_ = opserve::AllocateScratch(ctx_, tensor_.GetDataSize());
    if (reordered_ == nullptr) return false;
  }
  if (!HasTypeIn(Types<Float16, BFloat16>(), tensor_)) return true;
  widened_ = opserve::AllocateScratch(ctx_, tensor_.NumElements() * sizeof(float));
  return widened_ != nullptr;
}

bool DenseOperand::Load() { return Reserve() && Reorder(true) && ConvertAll(true); }

bool DenseOperand::Store() { return ConvertAll(false) && Reorder(false); }

bool DenseOperand::Reorder(bool is_loading) const {
  if (reordered_ == nullptr) return true;
  const View given(tensor_);
  View dense(tensor_, dims_);
  dense.data = static_cast<std::byte*>(reordered_.get());
  View from = is_loading ? given : dense;
  for (size_t i = 0; i < axes_.size(); ++i) {
    from.axes[is_loading ? i : axes_[i]] = is_loading ? given.axes[axes_[i]] : dense.axes[i];
  }
  return Copy(ctx_, from, is_loading ? dense : given) == KERNEL_STATUS_OK;
}

bool DenseOperand::ConvertAll(bool is_loading) const {
  if (widened_ == nullptr) return true;
  const auto convert = [&]<typename Narrow>() {
    auto* const narrow = static_cast<Narrow*>(Reordered());
    return ForEachBlock(ctx_, tensor_.NumElements(), 1, [&](int64_t begin, int64_t end) {
      if (is_loading) return Convert(narrow + begin, end - begin, data<float>() + begin);
      Convert(data<float>() + begin, end - begin, narrow + begin);
    });
  };
  return Dispatch(Types<Float16, BFloat16>(), tensor_, convert) == KERNEL_STATUS_OK;
}

}  // namespace aicpu
