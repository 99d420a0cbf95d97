#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/prototype.h"
#include "opserve/op_declaration.h"

namespace opserve {

// The shape function that op info's `outputs` spells, such as "like x, scalar as int64".
// docs/writing-an-operator.md has the rules. Fails with InvalidArgument.
absl::StatusOr<ShapeFunction> ParseOutputRules(std::string_view text, const Prototype& prototype);

}  // namespace opserve
