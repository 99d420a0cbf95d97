// Copies arrays between the type that they are stored in and the type that they are computed in,
// for kernels that are not themselves written over vectors.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/loops/dtypes.h"

namespace aicpu {

void Convert(const Float16* from, int64_t count, float* to);
void Convert(const BFloat16* from, int64_t count, float* to);

// These round to nearest even.
void Convert(const float* from, int64_t count, Float16* to);
void Convert(const float* from, int64_t count, BFloat16* to);

template <typename T>
void Convert(const T* from, int64_t count, T* to) {
  std::copy_n(from, count, to);
}

// For single values, where a call to Convert would cost more than the work.
template <typename Real, typename T>
Real ValueAs(T element) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return std::bit_cast<float>(static_cast<uint32_t>(element) << 16);
  } else if constexpr (std::is_same_v<T, Float16>) {
    // In a float's place, the bits are 2^112 too small, denormals too.
    const auto bits = static_cast<uint32_t>(element);
    const uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
    return (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(moved | 0x7F80'0000)
                                     : std::bit_cast<float>(moved) * 0x1p112F;
  } else {
    return static_cast<Real>(element);
  }
}

}  // namespace aicpu
