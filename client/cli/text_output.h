// What the commands print for people.
#pragma once

#include <span>
#include <string>

#include "core/prototype.h"
#include "core/tensor.h"
#include "opserve/client.h"

namespace opserve::cli {

// "y: float32[2,3]", then the format unless it is ND. Only this ends without a newline.
std::string Heading(const Tensor& tensor);

// The heading, then the values as nested lists in aligned columns. A long tensor shows only the
// ends of each axis.
std::string TensorToText(const Tensor& tensor);

std::string OpsToText(std::span<const OpSummary> ops);
std::string PrototypeToText(const Prototype& prototype);

}  // namespace opserve::cli
