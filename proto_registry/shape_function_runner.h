#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "core/exec/bound_call.h"
#include "opserve/op_declaration.h"

namespace opserve {

// Runs a shape function or verifier, which `role` names, on a call. What it says of the outputs
// and attributes goes into `call` unchecked; the inputs never change. A refusal is InvalidArgument
// with what the function logged, and an exception is Internal.
OPSERVE_API absl::Status RunShapeFunction(const ShapeFunction& function, std::string_view role,
                                          BoundCall& call);

}  // namespace opserve
