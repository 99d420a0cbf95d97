#include "kernels/loops/order_keys.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/order_keys.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

// The compiler vectorizes these loops for each target.
template <typename Bits>
uint64_t EncodeKeysOf(const KeyFormat& format, const void* elements, int64_t count,
                      uint64_t* HWY_RESTRICT keys) {
  constexpr int kShift = 64 - 8 * sizeof(Bits);
  constexpr auto kAll = static_cast<Bits>(UINT64_MAX);
  constexpr Bits kSign = kAll / 2 + 1;
  const auto* x = static_cast<const Bits*>(elements);
  const auto infinity = static_cast<Bits>(format.infinity);
  const Bits reversal = format.is_descending ? kAll : 0;
  Bits least = kAll;
  if (infinity == 0) {
    const Bits flip = reversal ^ (format.is_signed ? kSign : 0);
    for (int64_t i = 0; i < count; ++i) {
      const Bits key = x[i] ^ flip;
      least = key < least ? key : least;
      keys[i] = uint64_t{key} << kShift;
    }
  } else if constexpr (sizeof(Bits) > 1) {
    for (int64_t i = 0; i < count; ++i) {
      const Bits magnitude = x[i] & (kSign - 1);
      const Bits number = x[i] >= kSign ? kSign - magnitude : kSign + magnitude;
      const Bits key = (number | (magnitude > infinity ? kAll : 0)) ^ reversal;
      least = key < least ? key : least;
      keys[i] = uint64_t{key} << kShift;
    }
  }
  return uint64_t{least} << kShift;
}

uint64_t EncodeKeysOfAnySize(const KeyFormat& format, const void* elements, int64_t count,
                             uint64_t* keys) {
  if (format.element_size == 1) return EncodeKeysOf<uint8_t>(format, elements, count, keys);
  if (format.element_size == 2) return EncodeKeysOf<uint16_t>(format, elements, count, keys);
  if (format.element_size == 4) return EncodeKeysOf<uint32_t>(format, elements, count, keys);
  return EncodeKeysOf<uint64_t>(format, elements, count, keys);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(EncodeKeysOfAnySize);

uint64_t EncodeOrderKeys(const KeyFormat& format, const void* elements, int64_t count,
                         uint64_t* keys) {
  return HWY_DYNAMIC_DISPATCH(EncodeKeysOfAnySize)(format, elements, count, keys);
}

}  // namespace aicpu
#endif
