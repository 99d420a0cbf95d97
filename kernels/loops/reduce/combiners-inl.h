// The formulas that serve both elementwise operators and reductions.
#if defined(OPSERVE_COMBINERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_COMBINERS_INL_H
#undef OPSERVE_COMBINERS_INL_H
#else
#define OPSERVE_COMBINERS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

struct SumOfTwo {
  template <class D, class V>
  HWY_INLINE V operator()(D /*d*/, V x1, V x2) const {
    return hn::Add(x1, x2);
  }
};

struct ProductOfTwo {
  template <class D, class V>
  HWY_INLINE V operator()(D /*d*/, V x1, V x2) const {
    return hn::Mul(x1, x2);
  }
};

// IEEE 754's maximum and minimum: NaN propagates and -0 is less than +0, so order does not matter.
// The instructions may return either of two zeros, so both orders are tried and their signs joined.
template <bool kIsLarger>
struct ExtremeOfTwo {
  // Heeds neither NaN nor the signs of zeros.
  struct Hasty {
    template <class D, class V>
    HWY_INLINE V operator()(D /*d*/, V x1, V x2) const {
      return kIsLarger ? hn::Max(x1, x2) : hn::Min(x1, x2);
    }
  };

  template <class D, class V>
  HWY_INLINE V operator()(D /*d*/, V x1, V x2) const {
    if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
      const V extreme = kIsLarger ? hn::And(hn::Max(x1, x2), hn::Max(x2, x1))
                                  : hn::Or(hn::Min(x1, x2), hn::Min(x2, x1));
      return hn::IfThenElse(hn::IsNaN(x1), x1, hn::IfThenElse(hn::IsNaN(x2), x2, extreme));
    } else {
      return Hasty()(D(), x1, x2);
    }
  }
};

using LargerOfTwo = ExtremeOfTwo<true>;
using SmallerOfTwo = ExtremeOfTwo<false>;

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
