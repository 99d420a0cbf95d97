// Conversions between vectors of float and the bits of narrow floats. Narrowing rounds to nearest
// even and keeps infinities, NaN and denormals on every target, which Highway's own does not.
//
// Like every -inl.h file, this one is compiled once for each SIMD target.
#if defined(OPSERVE_NARROW_FLOAT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_NARROW_FLOAT_INL_H
#undef OPSERVE_NARROW_FLOAT_INL_H
#else
#define OPSERVE_NARROW_FLOAT_INL_H
#endif

#include <hwy/highway.h>

#include "kernels/loops/dtypes.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
using NarrowBits = hn::Vec<hn::Rebind<uint16_t, D>>;

// Drops the low bits, rounding to nearest even.
template <int kDropped, class D>
HWY_INLINE hn::Vec<D> ShiftRightToEven(D d, hn::Vec<D> bits) {
  const auto is_odd = hn::And(hn::ShiftRight<kDropped>(bits), hn::Set(d, 1));
  const auto almost_half = hn::Set(d, (1U << (kDropped - 1)) - 1);
  return hn::ShiftRight<kDropped>(hn::Add(bits, hn::Add(almost_half, is_odd)));
}

// A bfloat16 is the upper half of a float.
template <class D>
HWY_INLINE hn::Vec<D> Widen(BFloat16 /*from*/, D d, NarrowBits<D> bits) {
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
}

template <class D>
HWY_INLINE NarrowBits<D> Narrow(BFloat16 /*to*/, D /*d*/, hn::Vec<D> value) {
  const hn::RebindToUnsigned<D> du;
  const auto bits = hn::BitCast(du, value);
  const auto quiet_nan = hn::Or(hn::ShiftRight<16>(bits), hn::Set(du, 0x0040));
  const auto is_nan = hn::RebindMask(du, hn::IsNaN(value));
  return hn::TruncateTo(hn::Rebind<uint16_t, D>(),
                        hn::IfThenElse(is_nan, quiet_nan, ShiftRightToEven<16>(du, bits)));
}

#if HWY_TARGET <= HWY_AVX2 || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)

// These targets have instructions for float16.
template <class D>
HWY_INLINE hn::Vec<D> Widen(Float16 /*from*/, D d, NarrowBits<D> bits) {
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), bits));
}

template <class D>
HWY_INLINE NarrowBits<D> Narrow(Float16 /*to*/, D /*d*/, hn::Vec<D> value) {
  return hn::BitCast(hn::Rebind<uint16_t, D>(),
                     hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), value));
}

#else

// A float16 has 13 fewer fraction bits than a float, and an exponent bias that is less by 112.
template <class D>
HWY_INLINE hn::Vec<D> Widen(Float16 /*from*/, D d, NarrowBits<D> bits) {
  const hn::RebindToUnsigned<D> du;
  const auto wide = hn::PromoteTo(du, bits);
  const auto fields = hn::BitCast(d, hn::ShiftLeft<13>(hn::And(wide, hn::Set(du, 0x7FFF))));
  const auto scaled = hn::Mul(fields, hn::Set(d, 0x1p112F));
  const auto is_finite = hn::Lt(scaled, hn::Set(d, 0x1p16F));
  const auto magnitude = hn::IfThenElse(is_finite, scaled, hn::Or(fields, hn::Inf(d)));
  return hn::Or(magnitude, hn::And(hn::BitCast(d, hn::ShiftLeft<16>(wide)), hn::SignBit(d)));
}

template <class D>
HWY_INLINE NarrowBits<D> Narrow(Float16 /*to*/, D d, hn::Vec<D> value) {
  const hn::RebindToUnsigned<D> du;
  const auto magnitude = hn::AndNot(hn::SignBit(d), value);
  const auto rebiased = hn::Sub(hn::BitCast(du, magnitude), hn::Set(du, 112U << 23));
  const auto normal = hn::Min(ShiftRightToEven<13>(du, rebiased), hn::Set(du, 0x7C00));
  // Floats from 0.5 up are as far apart as float16's denormals, so the addition does the rounding.
  const auto half = hn::Set(d, 0.5F);
  const auto denormal = hn::Sub(hn::BitCast(du, hn::Add(magnitude, half)), hn::BitCast(du, half));

  const auto is_denormal = hn::RebindMask(du, hn::Lt(magnitude, hn::Set(d, 0x1p-14F)));
  const auto is_nan = hn::RebindMask(du, hn::IsNaN(value));
  const auto number = hn::IfThenElse(is_denormal, denormal, normal);
  const auto fields = hn::IfThenElse(is_nan, hn::Set(du, 0x7E00), number);
  const auto sign = hn::ShiftRight<16>(hn::BitCast(du, hn::And(value, hn::SignBit(d))));
  return hn::TruncateTo(hn::Rebind<uint16_t, D>(), hn::Or(sign, fields));
}

#endif

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
