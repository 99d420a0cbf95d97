#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/input/literal.h"

namespace opserve::cli {

// Whether `text` starts as a JSON list, object or number does.
bool LooksLikeJson(std::string_view text);

// Reads a number, nested lists, an object with "data" and perhaps "dtype", "shape" and "format",
// or a whole result of `run --json` that has one output. An element may also be a string that
// ParseElement reads. Comments and Python's bare NaN and Infinity are allowed.
absl::StatusOr<Value> ParseJsonValue(std::string_view text);

}  // namespace opserve::cli
