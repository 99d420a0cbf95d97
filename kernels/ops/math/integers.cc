// Operators that only integers have. Models use them on little data, so they are plain loops.
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/elementwise/broadcast.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/ops/math/integer_checks.h"

namespace aicpu {
namespace {

template <typename T>
bool ShiftsAllBitsOut(T count) {
  return static_cast<Signless<T>>(count) >= 8 * sizeof(T);
}

struct ShiftedLeft {
  template <typename T>
  T operator()(T x, T count) const {
    return ShiftsAllBitsOut(count) ? 0 : static_cast<T>(uint64_t{x} << count);
  }
};

struct ShiftedRight {
  template <typename T>
  T operator()(T x, T count) const {
    if (!ShiftsAllBitsOut(count)) return static_cast<T>(x >> count);
    return static_cast<T>(std::cmp_less(x, 0) ? -1 : 0);
  }
};

struct TruncatedQuotient {
  template <typename T>
  T operator()(T x1, T x2) const {
    // The lowest integer over -1 would overflow.
    if (std::cmp_equal(x2, -1)) return static_cast<T>(0 - static_cast<Signless<T>>(x1));
    return static_cast<T>(x1 / x2);
  }
};

template <typename T, class Function>
void MapIntegerRun(const Run& run) {
  const Operand x1 = run.inputs[0];
  const Operand x2 = run.inputs[1];
  T* const y = static_cast<T*>(run.output);
  for (int64_t i = 0, count = run.count; i < count; ++i) {
    y[i] = static_cast<T>(Function()(*x1.At<T>(i), *x2.At<T>(i)));
  }
}

// Where the sign does not matter, signed dtypes share the loops of unsigned ones.
template <class Function, bool kHeedsSign = false>
uint32_t MapIntegerPairs(const CpuKernelContext& ctx) {
  return Dispatch(kSignedTypes | kUnsignedTypes, *ctx.Input(0), [&]<typename T>() {
    using Seen = std::conditional_t<kHeedsSign, T, Signless<T>>;
    return Broadcast(ctx, {.compute = MapIntegerRun<Seen, Function>, .lanes = 1});
  });
}

uint32_t ComputeTruncateDiv(const CpuKernelContext& ctx) {
  if (const uint32_t status = CheckIntegerDivisors(ctx)) return status;
  return MapIntegerPairs<TruncatedQuotient, true>(ctx);
}

uint32_t ComputeRightShift(const CpuKernelContext& ctx) {
  return MapIntegerPairs<ShiftedRight, true>(ctx);
}

}  // namespace

REGISTER_CPU_KERNEL("BitwiseAnd", KernelOf<MapIntegerPairs<std::bit_and<>>>);
REGISTER_CPU_KERNEL("BitwiseOr", KernelOf<MapIntegerPairs<std::bit_or<>>>);
REGISTER_CPU_KERNEL("BitwiseXor", KernelOf<MapIntegerPairs<std::bit_xor<>>>);
REGISTER_CPU_KERNEL("LeftShift", KernelOf<MapIntegerPairs<ShiftedLeft>>);
REGISTER_CPU_KERNEL("RightShift", KernelOf<ComputeRightShift>);
REGISTER_CPU_KERNEL("TruncateDiv", KernelOf<ComputeTruncateDiv>);

}  // namespace aicpu
