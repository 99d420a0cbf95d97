#pragma once

#include <span>

#include "absl/status/status.h"
#include "core/tensor.h"

namespace opserve::cli {

// Gives data to the inputs that were only described. Floats are spread over [-1, 1), alike in every
// run. Integers and bools are 1, which is a valid id, mask, count and divisor.
absl::Status GenerateValues(std::span<Tensor> inputs);

}  // namespace opserve::cli
