// Checks on one input's shape, or on two inputs' dtypes. Those that fail have logged why.
#pragma once

#include <optional>
#include <vector>

#include "proto_registry/ops/shape_rules.h"

namespace ge {

// The input's dims, narrowed to `pattern`, or nothing if they cannot fit it. An unknown rank fits.
// `wanted` describes the pattern, as in "a vector".
std::optional<std::vector<Bounds>> MatchDims(const Operator& op, const char* input,
                                             std::vector<Bounds> pattern, const char* wanted);

// Whether the input may hold exactly one element.
bool MayBeOneValue(const Operator& op, const char* input);

bool HaveOneDType(const Operator& op, const char* first, const char* second);

}  // namespace ge
