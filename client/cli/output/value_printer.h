#pragma once

#include <string>

#include "core/tensor.h"

namespace opserve::cli {

// As nested lists in aligned columns. A long tensor shows only the ends of each axis.
std::string ValuesToText(const Tensor& tensor);

}  // namespace opserve::cli
