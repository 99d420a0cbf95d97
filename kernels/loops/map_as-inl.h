// Elementwise kernels that choose for themselves which type a dtype is computed as, so that several
// dtypes or operators can share one compiled loop.
#if defined(OPSERVE_MAP_AS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_MAP_AS_INL_H
#undef OPSERVE_MAP_AS_INL_H
#else
#define OPSERVE_MAP_AS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/loops/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// For formulas whose bits do not depend on the sign.
template <typename T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

// Runs a formula over vectors, as map-inl.h describes it, on inputs of type T. `kInput` lists the
// inputs that it takes. With `is_swapped`, the first two change places.
template <typename T, size_t... kInput, class Formula>
uint32_t MapVectorsAs(const CpuKernelContext& ctx, const Formula& formula,
                      bool is_swapped = false) {
  const auto compute = [&](Run run) {
    if (is_swapped) std::swap(run.inputs[0], run.inputs[1]);
    map_internal::MapVectors<T, kInput...>(formula, run);
  };
  return Broadcast(ctx, {.compute = compute, .lanes = kLanes<T>, .cost = Formula::kCost});
}

namespace map_as_internal {

template <int64_t kBatch, auto kFunction, typename Out, typename... Ins>
HWY_INLINE void MapBatch(Out* HWY_RESTRICT y, const Ins* HWY_RESTRICT... x) {
#pragma GCC unroll 1
  for (int64_t i = 0; i < kBatch; ++i) y[i] = kFunction(x[i]...);
}

template <int64_t kBatch, auto kFunction, typename Out, typename... Ins, size_t... kInput>
HWY_INLINE void MapBatches(const Run run, Out (* /*signature*/)(Ins...),
                           std::index_sequence<kInput...> /*inputs*/) {
  for (int64_t next = 0; next < run.count; next += kBatch) {
    const int64_t i = std::min(next, run.count - kBatch);
    MapBatch<kBatch, kFunction>(static_cast<Out*>(run.output) + i,
                                run.inputs[kInput].template At<Ins>(i)...);
  }
}

template <typename Out, typename... Ins>
constexpr auto InputsOf(Out (* /*function*/)(Ins...)) {
  return std::index_sequence_for<Ins...>();
}

template <int64_t kBatch, auto kFunction>
void MapRun(const Run& run) {
  MapBatches<kBatch, kFunction>(run, kFunction, InputsOf(kFunction));
}

}  // namespace map_as_internal

// Runs a function of single elements, whose signature gives their types, in batches that the
// compiler vectorizes. For what Highway lacks: complex numbers, mixed sizes, products of bytes.
template <auto kFunction, int64_t kBatch = kMaxLanes>
uint32_t MapFunction(const CpuKernelContext& ctx, int64_t cost) {
  return Broadcast(
      ctx, {.compute = map_as_internal::MapRun<kBatch, kFunction>, .lanes = kBatch, .cost = cost});
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
