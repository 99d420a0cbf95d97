// Elementwise kernels from formulas. A formula is a struct such as
//
//   struct Difference {
//     template <class D, class V>
//     V operator()(D d, V x1, V x2) const { return hn::Sub(x1, x2); }
//   };
//
// It returns a vector, for an output of the inputs' dtype, or a mask, for a bool output. It sees
// narrow floats as floats. For a type that has no vectors, such as std::complex, it has an overload
// on single elements, without `d`. Its members can hold attributes.
#if defined(OPSERVE_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_MAP_INL_H
#undef OPSERVE_MAP_INL_H
#else
#define OPSERVE_MAP_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/loops/cache.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/elementwise/broadcast.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace map_internal {

// Both are copies, which the compiler knows that no store changes.
template <typename T, size_t... kInput, class Formula>
HWY_NOINLINE void MapVectors(const Formula formula, const Run run) {
  static_assert(kLanes<T> <= kMaxLanes);
  const WideTag<T> d;
  const auto at = [&](size_t input, int64_t i) OPSERVE_VECTOR_LAMBDA {
    // A lone input is never broadcast.
    return sizeof...(kInput) == 1 ? static_cast<const T*>(run.inputs[input].data) + i
                                  : run.inputs[input].template At<T>(i);
  };
  for (int64_t i = 0;; i += kLanes<T>) {
    // The last vector overlaps the one before, so there is no tail with code of its own.
    if (HWY_UNLIKELY(i > run.count - kLanes<T>)) {
      if (i == run.count) return;
      i = run.count - kLanes<T>;
    }
    PrefetchPast(at(0, i), run.prefetch_bytes);
    auto result = formula(d, LoadWide(d, at(kInput, i))...);
    if constexpr (std::is_same_v<decltype(result), hn::Mask<WideTag<T>>>) {
      StoreBools(result, d, static_cast<uint8_t*>(run.output) + i);
    } else if constexpr (sizeof(T) >= 4) {
      T* const to = static_cast<T*>(run.output) + i;
      run.may_stream ? hn::Stream(result, d, to) : hn::StoreU(result, d, to);
    } else {
      StoreWide(result, d, static_cast<T*>(run.output) + i);
    }
  }
}

template <typename T, size_t... kInput, class Formula>
HWY_NOINLINE void MapElements(const Formula& formula, const Run run) {
  for (int64_t i = 0; i < run.count; ++i) {
    auto result = formula(*run.inputs[kInput].template At<T>(i)...);
    static_cast<decltype(result)*>(run.output)[i] = result;
  }
}

template <typename T, size_t /*kInput*/>
using Argument = T;

template <size_t... kInput, typename... Ts, class Formula>
uint32_t Map(const CpuKernelContext& ctx, Types<Ts...> types, const Formula& formula) {
  return Dispatch(types, *ctx.Input(0), [&]<typename T>() {
    if constexpr (std::invocable<Formula, Argument<T, kInput>...>) {
      const auto compute = [&](const Run& run) { MapElements<T, kInput...>(formula, run); };
      return Broadcast(ctx, {.compute = compute, .lanes = 1});
    } else {
      const auto compute = [&](const Run& run) { MapVectors<T, kInput...>(formula, run); };
      return Broadcast(ctx, {.compute = compute, .lanes = kLanes<T>});
    }
  });
}

}  // namespace map_internal

// y = formula(x), where x has one of `types`. Returns a kernel status.
template <typename... Ts, class Formula>
uint32_t MapUnary(const CpuKernelContext& ctx, Types<Ts...> types, const Formula& formula) {
  return map_internal::Map<0>(ctx, types, formula);
}

// y = formula(x1, x2), with broadcasting. Returns a kernel status.
//
// REQUIRES: x1 and x2 have the same dtype.
template <typename... Ts, class Formula>
uint32_t MapBinary(const CpuKernelContext& ctx, Types<Ts...> types, const Formula& formula) {
  return map_internal::Map<0, 1>(ctx, types, formula);
}

// Runs a formula on inputs that are read as type T, so that several dtypes or operators can share
// one compiled loop. `kInput` lists the inputs that it takes. With `is_swapped`, the first two
// change places.
template <typename T, size_t... kInput, class Formula>
uint32_t MapVectorsAs(const CpuKernelContext& ctx, const Formula& formula,
                      bool is_swapped = false) {
  const auto compute = [&](Run run) {
    if (is_swapped) std::swap(run.inputs[0], run.inputs[1]);
    map_internal::MapVectors<T, kInput...>(formula, run);
  };
  return Broadcast(ctx, {.compute = compute, .lanes = kLanes<T>});
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
