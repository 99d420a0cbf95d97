// The loops for matrix products that are too small or too thin for BLIS, and for integers. They add
// in the same order on every SIMD target.
#pragma once

#include <cstdint>
#include <tuple>

#include "kernels/loops/linalg/matrix_product.h"

namespace aicpu {

// Both add `sign` a b to c, where `sign` is 1 or -1.
template <typename T>
struct SmallProducts {
  using View = MatrixView<T>;
  // REQUIRES: the rows of b and c are contiguous.
  void (*add_rows)(T sign, const View& a, const View& b, const View& c);
  // REQUIRES: the rows of a and the columns of b are contiguous.
  void (*add_dots)(T sign, const View& a, const View& b, const View& c);
};

using SmallProductTable = std::tuple<SmallProducts<float>, SmallProducts<double>,
                                     SmallProducts<uint32_t>, SmallProducts<uint64_t>>;

// For the best SIMD target.
const SmallProductTable* BestSmallProducts();

}  // namespace aicpu
