// The operators as their definitions read: slow, precise, and sharing no code with the kernels.
#pragma once

#include <vector>

#include "core/op_call.h"
#include "tests/kernels/ops/numbers.h"

namespace opserve::testing {

struct Expectation {
  std::vector<Exact> outputs;
  double max_ulps = 0;              // The bound that docs/numbers.md states.
  long double least_magnitude = 0;  // Smaller elements have the ULP of this.
};

// Each takes a valid call, with its inputs in the prototype's order.
Expectation ReferenceAcos(const OpCall& call);
Expectation ReferenceAdd(const OpCall& call);
Expectation ReferenceLess(const OpCall& call);
Expectation ReferenceReshape(const OpCall& call);
Expectation ReferenceUnique(const OpCall& call);
Expectation ReferenceSoftmax(const OpCall& call);
Expectation ReferenceDeterminant(const OpCall& call);
Expectation ReferenceSolve(const OpCall& call);  // With one input, the inverse.
Expectation ReferenceCholesky(const OpCall& call);

}  // namespace opserve::testing
