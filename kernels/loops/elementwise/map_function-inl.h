// Elementwise kernels from functions of single elements, which the compiler vectorizes.
#if defined(OPSERVE_MAP_FUNCTION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_MAP_FUNCTION_INL_H
#undef OPSERVE_MAP_FUNCTION_INL_H
#else
#define OPSERVE_MAP_FUNCTION_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/loops/elementwise/broadcast.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace map_function_internal {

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

}  // namespace map_function_internal

template <int64_t kBatch, auto kFunction>
void MapRun(const Run& run) {
  using namespace map_function_internal;
  MapBatches<kBatch, kFunction>(run, kFunction, InputsOf(kFunction));
}

// Runs a function of single elements, whose signature gives their types, in batches that the
// compiler vectorizes. For what Highway lacks: complex numbers, mixed sizes, products of bytes.
template <auto kFunction, int64_t kBatch = kMaxLanes>
uint32_t MapFunction(const CpuKernelContext& ctx) {
  return Broadcast(ctx, {.compute = MapRun<kBatch, kFunction>, .lanes = kBatch});
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
