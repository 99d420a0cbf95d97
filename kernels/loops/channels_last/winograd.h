// Winograd's F(4x4, 3x3), in the form that Lavin and Gray give: a tile of 4 x 4 results takes 36
// products of channels instead of 144. Its error is about ten times that of the plain sums.
#pragma once

#include <optional>

#include "kernels/loops/conv/window.h"
#include "kernels/loops/gemm/packed_product.h"

namespace aicpu {

// Of a filter [y_channels, x_channels, 3, 3]. Nothing where it would not pay, or as for Pack.
std::optional<PackedMatrix> PackWinograd(const float* filter, int64_t y_channels,
                                         int64_t x_channels, opserve::Allocator& memory,
                                         const Workers& workers);

// Returns false if the image is too small for it to pay, if the workers stopped, or if a pixel
// would spoil results of its tile whose windows lack it: it is not finite, or far above their own
// pixels. The result is then of no use. REQUIRES: the window is 3 x 3, with strides and dilations
// of 1.
bool ConvolveByWinograd(const Workers& workers, const SlidingWindow& window, int64_t images,
                        const float* x, const PackedMatrix& filter, const ProductResult& result);

}  // namespace aicpu
