// Tensors of any dtype as numbers that are more precise than any kernel's, and how far they differ.
#pragma once

#include <complex>
#include <random>
#include <vector>

#include "core/tensor.h"

namespace opserve::testing {

// Holds every element of every dtype exactly.
using Number = std::complex<long double>;

std::vector<Number> NumbersOf(const Tensor& tensor);

// Rounds floats to the dtype. Throws if a value is out of its range.
Tensor TensorOf(DType dtype, Dims shape, const std::vector<Number>& values);

// Floats, and both parts of complex numbers, are uniform in [-bound, bound]; integers take all
// their values.
Tensor RandomTensor(DType dtype, const Dims& shape, double bound, std::mt19937_64& random);

// An output as it would be without rounding.
struct Exact {
  DType dtype;
  Dims shape;
  std::vector<Number> values;
};

Exact ExactOf(const Tensor& tensor);

struct Error {
  double ulps = 0;
  size_t index = 0;
};

// The largest error, in units of the last place of the exact value in the tensor's dtype; correct
// rounding stays within 0.5. A zero of the wrong sign counts as 1. A wrong integer, infinity or NaN
// counts as infinite.
//
// REQUIRES: as many values as elements.
Error WorstError(const Tensor& actual, const std::vector<Number>& exact,
                 long double least_magnitude = 0);

}  // namespace opserve::testing
