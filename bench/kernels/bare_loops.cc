#include "bench/kernels/bare_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/kernels/bare_loops.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/nanobenchmark.h>

HWY_BEFORE_NAMESPACE();
namespace opserve::bench::HWY_NAMESPACE {

void AcosOfVectors(const float* x, size_t count, float* y) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(hn::Acos(d, hn::LoadU(d, x + i)), d, y + i);
  }
}

double MultiplyAddVectors(size_t rounds) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr int kChains = 12;
  const hn::ScalableTag<float> d;
  const auto half = hn::Set(d, 0.5F * static_cast<float>(hwy::Unpredictable1()));
  hn::Vec<decltype(d)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, static_cast<float>(i));
  for (size_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (auto& chain : chains) chain = hn::MulAdd(chain, half, half);
  }
  // Each has become 1.
  double ones = 0;
#pragma GCC unroll 12
  for (const auto& chain : chains) ones += hn::GetLane(hn::SumOfLanes(d, chain));
  return 2 * ones * static_cast<double>(rounds);
}

}  // namespace opserve::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opserve::bench {

HWY_EXPORT(AcosOfVectors);
HWY_EXPORT(MultiplyAddVectors);

double BareMultiplyAdds(size_t rounds) { return HWY_DYNAMIC_DISPATCH(MultiplyAddVectors)(rounds); }

void BareAcos(const float* x, size_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(AcosOfVectors)(x, count, y);
}

}  // namespace opserve::bench
#endif
