// Copies arrays between the type that they are stored in and the type that they are computed in,
// for kernels that are not themselves written over vectors.
#pragma once

#include <algorithm>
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

}  // namespace aicpu
