#pragma once

#include <vector>

#include "core/prototype.h"
#include "sdk/check/case.h"

namespace opserve::cli {

// Cases that differ from a generated one in one attribute, or in that one input holds NaN,
// infinities or the extremes of its dtype. Each is named "BASE/VARIATION".
std::vector<Case> VariationsOf(const Prototype& prototype, const Case& base);

}  // namespace opserve::cli
