#pragma once

#include <cstdint>

namespace aicpu {

// y = x / sqrt(mean(x^2) + epsilon) * scale, for each of some dense rows. `scale` may be null.
void NormalizeRowsByRms(const float* x, const float* scale, float epsilon, int64_t rows,
                        int64_t columns, float* y);

}  // namespace aicpu
