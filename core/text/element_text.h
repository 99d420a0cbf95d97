// One element as text, and back.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/element.h"
#include "core/tensor.h"

namespace opserve {

// Reads "3", "-0.5", "1e-3", "nan", "-inf", "Infinity", "true" or "1+2j", in any case. Integers
// stay exact.
absl::StatusOr<Element> ParseElement(std::string_view text);

// The element at a row-major position. REQUIRES: `tensor` has data for it.
Element ElementAt(const Tensor& tensor, size_t position);

// The fewest digits that read back as the same value of `dtype`, in Python's notation: "3", "1.0",
// "1e-07", "nan", "1.0-2.0j"; but a bool is "true" or "false".
std::string ElementToString(const Element& element, DType dtype);

}  // namespace opserve
