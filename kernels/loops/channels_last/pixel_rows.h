// Images whose channels come last, as the left factor of a convolution. Nothing is unfolded: a
// row's segments are the pixels under its window.
#pragma once

#include <cstdint>

#include "kernels/loops/conv/window.h"
#include "kernels/loops/gemm/packed_product.h"

namespace aicpu {

// The channels of a group, in pixels of all channels.
struct Pixels {
  const std::byte* first;
  int64_t images;
  int64_t stride;  // In bytes.
  int64_t bytes;
  const std::byte* zeros;  // As many, for the padding.
};

// Which of the result's positions along an axis the window's positions give.
struct Spacing {
  int64_t size;
  int64_t first = 0;
  int64_t step = 1;
};

class PixelRows final : public LeftRows {
 public:
  // Only the window's height and width count.
  PixelRows(const Pixels& pixels, const SlidingWindow& window, Spacing down, Spacing across);

  void Locate(StepRange rows, const std::byte** starts, int64_t* result_rows,
              std::byte* scratch) const override;

 private:
  const std::byte* JoinedLine(const std::byte* line, int64_t left, std::byte*& scratch) const;

  Pixels pixels_;
  WindowAxis height_;
  WindowAxis width_;
  Spacing down_;
  Spacing across_;
  bool joins_lines_;  // Whether a segment is a whole line of the window, since pixels are short.
};

}  // namespace aicpu
