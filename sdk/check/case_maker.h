#pragma once

#include <cstdint>
#include <vector>

#include "core/prototype.h"
#include "sdk/check/case.h"

namespace opserve::cli {

// Guesses at valid calls: each declared dtype, in many shapes. A prototype does not say which
// shapes go together, so an operator is expected to refuse most. A case's values follow from its
// name and `seed` alone. `prototype` must outlive the cases.
std::vector<Case> MakeCases(const Prototype& prototype, uint64_t seed);

}  // namespace opserve::cli
