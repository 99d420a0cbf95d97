#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/element.h"
#include "core/tensor.h"

namespace opserve::cli {

// Each input has its own, so that an axis is the same whatever the dtype of the data.
std::mt19937_64 RandomFor(const std::string& name, uint64_t seed);

// Gives a described tensor its elements. Fails if one does not fit the dtype.
absl::Status FillTensor(Tensor& tensor, absl::FunctionRef<Element(size_t position)> element);

// Evenly from `least` to `most`, which are both included.
absl::Status FillFromRange(Tensor& tensor, double least, double most, std::mt19937_64 random);

}  // namespace opserve::cli
