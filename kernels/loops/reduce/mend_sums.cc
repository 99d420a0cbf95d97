#include "kernels/loops/reduce/mend_sums.h"

#include <algorithm>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/roomy.h"

namespace aicpu {
namespace {

// The whole line is replaced: sums from two methods, side by side, would not keep their order.
template <typename T>
void MendRunningLine(const CpuKernelContext& ctx, const T* x, T* y, int64_t length, int64_t stride,
                     ScanOrder order) {
  const auto for_each_sum = [&](const auto& use) {
    CarriedSum<Roomy<T>> sum(order.is_exclusive ? 0.0 : -0.0);
    return ForEachUntilCancelled(ctx, length, 1, [&](int64_t step) {
      const int64_t at = (order.is_reversed ? length - 1 - step : step) * stride;
      const Roomy<T> before = sum.value();
      sum.Add(ToRoomy(x[at]));
      use(y[at], order.is_exclusive ? before : sum.value());
    });
  };
  bool is_spoiled = false;
  const auto check = [&](T stored, Roomy<T> sum) { is_spoiled |= HasOverflowed(stored, sum); };
  if (for_each_sum(check) && is_spoiled) {
    for_each_sum([](T& stored, Roomy<T> sum) { stored = FromRoomy<T>(sum); });
  }
}

}  // namespace

bool HasNonFinite(const Tensor& tensor) {
  if (!HasTypeIn(kFloatTypes | kComplexTypes, tensor)) return false;
  bool is_finite = true;
  Dispatch(kFloatTypes | kComplexTypes, tensor, [&]<typename T>() {
    const T* elements = DataOf<T>(&tensor);
    is_finite = std::all_of(elements, elements + tensor.NumElements(),
                            [](T element) { return IsFiniteElement(element); });
    return KERNEL_STATUS_OK;
  });
  return !is_finite;
}

uint32_t MendRunningSums(const CpuKernelContext& ctx, int64_t outer, int64_t length, int64_t inner,
                         ScanOrder order) {
  return Dispatch(kFloatTypes | kComplexTypes, *ctx.Input(0), [&]<typename Element>() {
    using T = PartOf<Element>;
    return ForEachBlock(ctx, outer * inner, 32 * length, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t first = line / inner * length * inner + line % inner;
        MendRunningLine(ctx, DataOf<const T>(ctx.Input(0)) + first,
                        DataOf<T>(ctx.Output(0)) + first, length, inner, order);
      }
    });
  });
}

}  // namespace aicpu
