#pragma once

#include "core/op_call.h"
#include "core/prototype.h"
#include "tests/fuzz/choices.h"

namespace opserve::fuzz {

// A call that mostly fits `prototype`, so that it gets as far as the kernel, but whose shapes,
// attributes and values lean to the extremes. It knows nothing of any one operator.
OpCall MakeCall(const Prototype& prototype, Choices& choices);

}  // namespace opserve::fuzz
