#pragma once

#include <cstddef>

namespace opserve::bench {

// Acos's arithmetic with nothing around it. REQUIRES: `count` is a multiple of 16.
void BareAcos(const float* x, size_t count, float* y);

// Multiplies and adds in registers, as fast as a core can. Returns how many operations that was.
double BareMultiplyAdds(size_t rounds);

}  // namespace opserve::bench
