#pragma once

#include <cmath>

namespace aicpu {

// What a sample weighs at a distance in Keys' cubic convolution, whose slope at 1 is `a`.
inline double CubicWeight(double distance, double a) {
  const double d = std::abs(distance);
  if (d >= 2) return 0;
  return d <= 1 ? (d - 1) * ((a + 2) * d * d - d - 1) : a * (d - 1) * (d - 2) * (d - 2);
}

}  // namespace aicpu
