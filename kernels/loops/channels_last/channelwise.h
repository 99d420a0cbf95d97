// Windows over images whose channels come last, where each channel stays on its own.
#pragma once

#include <cstdint>

#include "kernels/loops/conv/window.h"
#include "kernels/loops/gemm/packed_product.h"

namespace aicpu {

struct Channelwise {
  enum class Kind { kConvolves, kLargest, kMean, kMeanWithPadding };

  // Longer sums would have to be blocked.
  static constexpr int64_t kMostTaps = 512;

  Kind kind;
  SlidingWindow window;  // Only its height and width count.
  int64_t images;
  const float* x;
  const float* filter = nullptr;  // [taps, channels]
};

// The result has a row for each position. Returns false if the workers stopped.
bool SlideChannelwise(const Workers& workers, const Channelwise& job, const ProductResult& result);

}  // namespace aicpu
