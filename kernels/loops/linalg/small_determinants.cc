#include "kernels/loops/linalg/small_determinants.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/linalg/small_determinants.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// Gaussian elimination with partial pivoting, which destroys `m`. Lanes swap rows by blending.
template <class D, class V>
HWY_INLINE V Eliminate(D d, V* m, int64_t order) {
  auto is_sound = hn::Le(hn::Abs(m[0]), hn::Set(d, 0x1p24F));
  for (int64_t i = 1; i < order * order; ++i) {
    is_sound = hn::And(is_sound, hn::Le(hn::Abs(m[i]), hn::Set(d, 0x1p24F)));
  }
  V product = hn::Set(d, 1);
  for (int64_t k = 0; k < order; ++k) {
    V* const top = m + k * order;
    for (V* row = top + order; row < m + order * order; row += order) {
      const auto is_better = hn::Gt(hn::Abs(row[k]), hn::Abs(top[k]));
      product = hn::Xor(product, hn::IfThenElseZero(is_better, hn::SignBit(d)));
      for (int64_t j = k; j < order; ++j) {
        const V difference = hn::IfThenElseZero(is_better, hn::Xor(top[j], row[j]));
        top[j] = hn::Xor(top[j], difference);
        row[j] = hn::Xor(row[j], difference);
      }
    }
    product = hn::Mul(product, top[k]);
    is_sound = hn::And(hn::And(is_sound, hn::Ge(hn::Abs(top[k]), hn::Set(d, 0x1p-24F))),
                       hn::Ge(hn::Abs(product), hn::Set(d, 0x1p-100F)));
    for (V* row = top + order; row < m + order * order; row += order) {
      const V factor = hn::Div(row[k], top[k]);
      for (int64_t j = k + 1; j < order; ++j) row[j] = hn::Sub(row[j], hn::Mul(factor, top[j]));
    }
  }
  return hn::IfThenElse(hn::And(is_sound, hn::IsFinite(product)), product, hn::NaN(d));
}

template <typename T>
void DeterminantsInLanes(const T* x, int64_t order, int64_t count, T* y) {
  const WideTag<T> d;
  const hn::RebindToSigned<WideTag<T>> di;
  const int64_t size = order * order;
  hn::Vec<WideTag<T>> m[kMostSmallOrder * kMostSmallOrder];
  for (int64_t first = 0; first < count; first += kLanes<T>) {
    // Lanes past the end repeat the last matrix.
    const int64_t lanes = std::min(kLanes<T>, count - first);
    hwy::MakeSigned<T> starts[kLanes<T>];
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      starts[lane] = static_cast<int32_t>(std::min(lane, lanes - 1) * size);
    }
    const auto offsets = hn::LoadU(di, starts);
    // Transposed, as the general code takes them.
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j < order; ++j) {
        m[j * order + i] = hn::GatherIndex(d, x + first * size + i * order + j, offsets);
      }
    }
    StoreUpTo(lanes, Eliminate(d, m, order), d, y + first);
  }
}

constexpr auto& FloatDeterminants = DeterminantsInLanes<float>;
constexpr auto& DoubleDeterminants = DeterminantsInLanes<double>;

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(FloatDeterminants);
HWY_EXPORT(DoubleDeterminants);

void SmallDeterminants(const float* x, int64_t order, int64_t count, float* y) {
  HWY_DYNAMIC_DISPATCH(FloatDeterminants)(x, order, count, y);
}

void SmallDeterminants(const double* x, int64_t order, int64_t count, double* y) {
  HWY_DYNAMIC_DISPATCH(DoubleDeterminants)(x, order, count, y);
}

}  // namespace aicpu
#endif
