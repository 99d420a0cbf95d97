// A block operator: Compute runs once for each block, on the pool, and adds that block's share.
#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"

namespace aicpu {
namespace {

template <typename T>
T WrappingSum(T x1, T x2) {
  if constexpr (std::is_integral_v<T>) {
    using Unsigned = std::make_unsigned_t<T>;
    return static_cast<T>(static_cast<Unsigned>(x1) + static_cast<Unsigned>(x2));
  } else {
    return x1 + x2;
  }
}

uint32_t ComputeAddBlockCust(const CpuKernelContext& ctx) {
  const int64_t total = ctx.Input(0)->NumElements();
  const int64_t block_count = ctx.GetAttr("block_num")->GetInt();
  const int64_t block = ctx.GetAttr("block_id")->GetInt();
  // The first blocks take one more element each, until the remainder is used up.
  const int64_t share = total / block_count;
  const int64_t remainder = total % block_count;
  const int64_t begin = block * share + std::min(block, remainder);
  const int64_t end = begin + share + (block < remainder ? 1 : 0);

  return Dispatch(Types<float, int32_t, int64_t>(), *ctx.Input(0), [&]<typename T>() {
    const T* x1 = DataOf<T>(ctx.Input(0));
    const T* x2 = DataOf<T>(ctx.Input(1));
    T* y = DataOf<T>(ctx.Output(0));
    std::transform(x1 + begin, x1 + end, x2 + begin, y + begin, WrappingSum<T>);
    return KERNEL_STATUS_OK;
  });
}

REGISTER_CPU_KERNEL("AddBlockCust", KernelOf<ComputeAddBlockCust>);

}  // namespace
}  // namespace aicpu
