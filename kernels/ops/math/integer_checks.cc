#include "kernels/ops/math/integer_checks.h"

#include <atomic>

#include "kernels/loops/blocks.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

// Fails, adding `advice` to the message, if an element of x2 that the output depends on is bad.
template <typename... Ts, typename IsBad>
uint32_t CheckEachOfX2(const CpuKernelContext& ctx, Types<Ts...> types, const IsBad& is_bad,
                       const char* advice) {
  const Tensor& x2 = *ctx.Input(1);
  if (!HasTypeIn(types, x2) || ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  std::atomic<int64_t> first = INT64_MAX;
  int64_t value = 0;
  const uint32_t status = Dispatch(types, x2, [&]<typename T>() {
    const T* values = DataOf<T>(&x2);
    const uint32_t scanned =
        ForEachBlock(ctx, x2.NumElements(), 1, [&](int64_t begin, int64_t end) {
          T has_bad = 0;  // A loop with no early exit is vectorized.
          for (int64_t i = begin; i < end; ++i) has_bad |= static_cast<T>(is_bad(values[i]));
          if (has_bad == 0) return;
          while (!is_bad(values[begin])) ++begin;
          KeepEarliest(first, begin);
        });
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    if (first != INT64_MAX) value = static_cast<int64_t>(values[first]);
    return scanned;
  });
  if (status != KERNEL_STATUS_OK || first == INT64_MAX) return status;
  KERNEL_LOG_ERROR("x2%s is %d, but %s", SubscriptOf(first, DimsOf(&x2)), value, advice);
  return KERNEL_STATUS_PARAM_INVALID;
}

}  // namespace

uint32_t CheckIntegerDivisors(const CpuKernelContext& ctx) {
  return CheckEachOfX2(
      ctx, kSignedTypes | kUnsignedTypes, [](auto divisor) { return divisor == 0; },
      "integers cannot be divided by zero; use nonzero divisors, or floats");
}

uint32_t CheckIntegerExponents(const CpuKernelContext& ctx) {
  return CheckEachOfX2(
      ctx, kSignedTypes, [](auto exponent) { return exponent < 0; },
      "integers have no negative powers; use exponents of 0 or more, or floats");
}

}  // namespace aicpu
