#pragma once

#include "absl/status/statusor.h"
#include "server/engine/op_registry.h"

namespace opserve {

enum class OpOrigin { kBuiltIn, kPlugin };

// Makes operators of the prototypes and kernels registered in this process since the last call.
// A prototype without a kernel is left out; a kernel without a prototype is InvalidArgument.
absl::StatusOr<OpRegistry::OpList> TakeRegisteredOps(OpOrigin origin);

}  // namespace opserve
