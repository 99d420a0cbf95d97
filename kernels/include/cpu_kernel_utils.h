#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "cpu_context.h"

namespace aicpu {

class OPSERVE_API CpuKernelUtils {
 public:
  // Calls `work(begin, end)` on the worker pool for disjoint ranges that cover [0, total), and
  // waits. Ranges are whole multiples of `per_unit`, but for the last, and do not depend on the
  // thread count. A device takes `per_unit` only as a hint, so `opserve check` tries other ranges.
  // May be nested. Rethrows what `work` throws.
  //
  // Returns nonzero if the call was cancelled; ranges were then skipped, and Compute should return.
  static uint32_t ParallelFor(const CpuKernelContext& ctx, int64_t total, int64_t per_unit,
                              const std::function<void(int64_t, int64_t)>& work);

  // For long loops that cannot be cut into ranges: once true, Compute should return. opserve's own.
  static bool IsCancelled(const CpuKernelContext& ctx);

  // The pool's threads plus 2, since kernels commonly hold two cores back.
  static uint32_t GetCPUNum(const CpuKernelContext& ctx);

  // An undefined scalar with no data.
  static std::shared_ptr<Tensor> CreateTensor();
  static std::shared_ptr<TensorShape> CreateTensorShape();
};

}  // namespace aicpu
