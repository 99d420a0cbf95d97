// Convolutions of dense images whose channels come before their planes.
#pragma once

#include <cstdint>

#include "kernels/loops/conv/window.h"
#include "kernels/loops/workers.h"

namespace aicpu {

// T is float, double or uint32_t.
template <typename T>
struct Convolution {
  SlidingWindow window;
  int64_t images;
  int64_t groups;
  int64_t x_channels;  // Of one group.
  int64_t y_channels;
  T* x;
  T* filter;
  T* bias;  // One for each channel of y, or null.
  T* y;
};

// These return false if the workers stopped. REQUIRES: y is not empty.

// The window slides over x. The filter is [groups, y_channels, x_channels, taps].
template <typename T>
bool Convolve(const Workers& workers, const Convolution<T>& conv);

// The window slides over y. The filter is [groups, x_channels, y_channels, taps]. Floats only.
template <typename T>
bool ConvolveTransposed(const Workers& workers, const Convolution<T>& conv);

}  // namespace aicpu
