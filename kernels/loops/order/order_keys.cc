#include "kernels/loops/order/order_keys.h"

#include <algorithm>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/order/order_keys.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// The compiler vectorizes these loops for each target. Keys are signed until they are widened,
// since few processors compare unsigned lanes.
template <typename Signed, class KeyOf>
HWY_INLINE void WriteKeys(const Signed* x, int64_t count, int64_t chunk,
                          uint64_t* HWY_RESTRICT keys, const KeyOf& key_of) {
  const auto widen = [](Signed key) {
    return static_cast<uint64_t>(key) << (64 - 8 * sizeof(Signed)) ^ uint64_t { 1 } << 63;
  };
  if (chunk == 1) {
    for (int64_t i = 0; i < count; ++i) keys[i] = widen(key_of(x[i]));
    return;
  }
  for (int64_t first = 0; first < count; first += chunk) {
    const int64_t end = std::min(first + chunk, count);
    Signed least = std::numeric_limits<Signed>::max();
    for (int64_t i = first; i < end; ++i) least = std::min(least, key_of(x[i]));
    *keys++ = widen(least);
  }
}

template <typename Signed>
void WriteKeysOf(const KeyFormat& format, const void* elements, int64_t count, int64_t chunk,
                 uint64_t* keys) {
  using Limits = std::numeric_limits<Signed>;
  const auto* x = static_cast<const Signed*>(elements);
  const auto infinity = static_cast<Signed>(format.infinity);
  const Signed reversal = format.is_descending ? -1 : 0;
  if (infinity == 0) {
    const auto flip = static_cast<Signed>(reversal ^ (format.is_signed ? 0 : Limits::min()));
    WriteKeys(x, count, chunk, keys,
              [flip](Signed bits) { return static_cast<Signed>(bits ^ flip); });
  } else if constexpr (sizeof(Signed) > 1) {
    WriteKeys(x, count, chunk, keys, [=](Signed bits) {
      const auto magnitude = static_cast<Signed>(bits & Limits::max());
      const auto sign = static_cast<Signed>(bits >> Limits::digits);
      const auto number = static_cast<Signed>((magnitude ^ sign) - sign);
      return static_cast<Signed>((magnitude > infinity ? Limits::max() : number) ^ reversal);
    });
  }
}

void WriteKeysOfAnySize(const KeyFormat& format, const void* elements, int64_t count, int64_t chunk,
                        uint64_t* keys) {
  if (format.element_size == 1) return WriteKeysOf<int8_t>(format, elements, count, chunk, keys);
  if (format.element_size == 2) return WriteKeysOf<int16_t>(format, elements, count, chunk, keys);
  if (format.element_size == 4) return WriteKeysOf<int32_t>(format, elements, count, chunk, keys);
  WriteKeysOf<int64_t>(format, elements, count, chunk, keys);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(WriteKeysOfAnySize);

void EncodeOrderKeys(const KeyFormat& format, const void* elements, int64_t count, uint64_t* keys) {
  FindLeastKeys(format, elements, count, 1, keys);
}

void FindLeastKeys(const KeyFormat& format, const void* elements, int64_t count, int64_t chunk,
                   uint64_t* keys) {
  HWY_DYNAMIC_DISPATCH(WriteKeysOfAnySize)(format, elements, count, chunk, keys);
}

}  // namespace aicpu
#endif
