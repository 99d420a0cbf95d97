#include "bench/kernels/bare_acos.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/kernels/bare_acos.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace opserve::bench::HWY_NAMESPACE {

void AcosOfVectors(const float* x, size_t count, float* y) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    hn::StoreU(hn::Acos(d, hn::LoadU(d, x + i)), d, y + i);
  }
}

}  // namespace opserve::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opserve::bench {

HWY_EXPORT(AcosOfVectors);

void BareAcos(const float* x, size_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(AcosOfVectors)(x, count, y);
}

}  // namespace opserve::bench
#endif
