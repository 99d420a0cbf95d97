// The largest element, or the mean, of each window on dense planes.
#pragma once

#include <cstdint>

#include "kernels/loops/conv/window.h"
#include "kernels/loops/workers.h"

namespace aicpu {

// T is float or double.
template <typename T>
struct Pooling {
  SlidingWindow window;
  int64_t planes;
  const T* x;
  T* y;
};

struct PoolDivisor {
  int64_t fixed = 0;  // With 0, the window's elements are counted.
  bool counts_padding = false;
};

// These return false if the workers stopped. REQUIRES: y is not empty.

// `places`, unless it is null, gets where in its plane each element was first found, or -1.
template <typename T>
bool PoolLargest(const Workers& workers, const Pooling<T>& pooling, int64_t* places);

template <typename T>
bool PoolMean(const Workers& workers, const Pooling<T>& pooling, PoolDivisor divisor);

}  // namespace aicpu
