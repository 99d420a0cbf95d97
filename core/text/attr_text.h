#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "core/attr.h"

namespace opserve {

using TensorParser = absl::StatusOr<Tensor> (*)(std::string_view text);

// Reads `text` as an attribute of the given type. A list is "1,2" or "[1,2]", a dtype goes by its
// name, and a string is taken as it stands.
absl::StatusOr<Attr> ParseAttr(std::string_view text, AttrType type, TensorParser parse_tensor);

}  // namespace opserve
