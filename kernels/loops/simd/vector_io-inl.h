// Loads and stores that hide how elements are stored: narrow floats are floats in a vector.
#if defined(OPSERVE_VECTOR_IO_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSERVE_VECTOR_IO_INL_H
#undef OPSERVE_VECTOR_IO_INL_H
#else
#define OPSERVE_VECTOR_IO_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/simd/narrow_float-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// Describes the vectors that elements of type T are computed in.
template <typename T>
using WideTag = hn::ScalableTag<Wide<T>>;

template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(WideTag<T>());

namespace vector_io_internal {

template <typename T>
using Lane = std::conditional_t<NarrowFloat<T>, uint16_t, T>;

// Whether a masked load or store leaves the other lanes' memory alone. The sanitizers do not know.
template <typename T>
inline constexpr bool kHasMaskedAccess =
    !HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4 && !HWY_IS_ASAN);

template <typename T, class D, class V>
HWY_INLINE hn::Vec<D> FromStored(D d, V stored) {
  if constexpr (NarrowFloat<T>) {
    return Widen(T(), d, stored);
  } else {
    return stored;
  }
}

template <typename T, class D>
HWY_INLINE auto ToStored(D d, hn::Vec<D> value) {
  if constexpr (NarrowFloat<T>) {
    return Narrow(T(), d, value);
  } else {
    return value;
  }
}

}  // namespace vector_io_internal

template <class D, typename T>
HWY_INLINE hn::Vec<D> LoadWide(D d, const T* from) {
  using Lane = vector_io_internal::Lane<T>;
  const auto stored = hn::LoadU(hn::Rebind<Lane, D>(), reinterpret_cast<const Lane*>(from));
  return vector_io_internal::FromStored<T>(d, stored);
}

template <class D, typename T>
HWY_INLINE void StoreWide(hn::Vec<D> value, D d, T* to) {
  using Lane = vector_io_internal::Lane<T>;
  hn::StoreU(vector_io_internal::ToStored<T>(d, value), hn::Rebind<Lane, D>(),
             reinterpret_cast<Lane*>(to));
}

// Stores a byte of 0 or 1 for each lane.
template <class D>
HWY_INLINE void StoreBools(hn::Mask<D> mask, D d, uint8_t* to) {
  const hn::RebindToUnsigned<D> du;
  const hn::Rebind<uint8_t, D> d8;
  const auto ones = hn::And(hn::BitCast(du, hn::VecFromMask(d, mask)), hn::Set(du, 1));
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    hn::StoreU(ones, d8, to);
  } else {
    hn::StoreU(hn::TruncateTo(d8, ones), d8, to);
  }
}

// Reads no more than `count` elements. The lanes past them come from `padding`.
template <class D, typename T>
HWY_INLINE hn::Vec<D> LoadUpTo(int64_t count, D d, const T* from, hn::Vec<D> padding) {
  if (HWY_LIKELY(count >= kLanes<T>)) return LoadWide(d, from);
  hn::Vec<D> loaded;
  if constexpr (vector_io_internal::kHasMaskedAccess<T>) {
    using Lane = vector_io_internal::Lane<T>;
    const hn::Rebind<Lane, D> stored;
    loaded = vector_io_internal::FromStored<T>(
        d, hn::MaskedLoad(hn::FirstN(stored, count), stored, reinterpret_cast<const Lane*>(from)));
  } else {
    T copy[kLanes<T>] = {};
    std::memcpy(copy, from, count * sizeof(T));
    loaded = LoadWide(d, copy);
  }
  return hn::IfThenElse(hn::FirstN(d, count), loaded, padding);
}

// Writes no more than `count` elements.
template <class D, typename T>
HWY_INLINE void StoreUpTo(int64_t count, hn::Vec<D> value, D d, T* to) {
  if (HWY_LIKELY(count >= kLanes<T>)) return StoreWide(value, d, to);
  if constexpr (vector_io_internal::kHasMaskedAccess<T>) {
    using Lane = vector_io_internal::Lane<T>;
    const hn::Rebind<Lane, D> stored;
    hn::BlendedStore(vector_io_internal::ToStored<T>(d, value), hn::FirstN(stored, count), stored,
                     reinterpret_cast<Lane*>(to));
  } else {
    T copy[kLanes<T>];
    StoreWide(value, d, copy);
    std::memcpy(to, copy, count * sizeof(T));
  }
}

// For a lambda that holds vector operations, after its parameters.
#undef OPSERVE_VECTOR_LAMBDA
#define OPSERVE_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

// Calls `body(i, lanes)` for each vector of `count` elements. `lanes` is a constant for all but the
// last, so LoadUpTo and StoreUpTo check nothing there.
template <typename T, class Body>
HWY_INLINE void ForEachVector(int64_t count, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) body(i, kLanes<T>);
  if (i < count) body(i, count - i);
}

// Combines `term(i, lanes)` of each vector, four at a time, so that few steps wait for another.
template <typename T, class V, class Term, class Combine>
HWY_INLINE V FoldVectors(int64_t count, V result, const Term& term, const Combine& combine) {
  constexpr int64_t kStep = kLanes<T>;
  int64_t i = 0;
  for (; i + 4 * kStep <= count; i += 4 * kStep) {
    result =
        combine(result, combine(combine(term(i, kStep), term(i + kStep, kStep)),
                                combine(term(i + 2 * kStep, kStep), term(i + 3 * kStep, kStep))));
  }
  for (; i < count; i += kStep) result = combine(result, term(i, count - i));
  return result;
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
