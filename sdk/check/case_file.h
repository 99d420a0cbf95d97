#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sdk/check/case.h"
#include "server/engine/op_registry.h"

namespace opserve::cli {

// Reads a user's cases for some of `ops`; docs/checking.md has the format. A failure names the file
// and the case. Inputs that are only described get values that follow from `seed`.
absl::StatusOr<std::vector<Case>> ReadCaseFile(const std::string& path, const OpRegistry& ops,
                                               uint64_t seed);

}  // namespace opserve::cli
