#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <variant>

#include "absl/status/status.h"
#include "core/dtype.h"

namespace opserve {

// One element of any dtype, held without loss. For values that people type and read; kernels have
// their own, vectorized conversions.
using Element = std::variant<bool, int64_t, uint64_t, double, std::complex<double>>;

// REQUIRES: `dtype` is a tensor dtype, and `source` has SizeOf(dtype) bytes.
Element LoadElement(DType dtype, const std::byte* source);

// What becomes of a number so small that it rounds to zero.
enum class Underflow { kRefuse, kToZero };

// Writes `value` as `dtype`, rounding a float once, to nearest even. Fails with InvalidArgument if
// more would be lost: a fraction or an out-of-range value as an integer, a finite value that
// becomes infinite or zero, an imaginary part, or a bool from anything but 0 and 1.
//
// REQUIRES: `dtype` is a tensor dtype, and `target` has SizeOf(dtype) bytes.
absl::Status StoreElement(const Element& value, DType dtype, std::byte* target,
                          Underflow underflow = Underflow::kRefuse);

}  // namespace opserve
