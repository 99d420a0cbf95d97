// Findings that come from comparing outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sdk/check/case.h"
#include "sdk/check/finding.h"

namespace opserve::cli {

enum class Likeness { kSameBits, kSumsInAnotherOrder };

// The first difference, as "element 3 of output "y" is 1.0, not 2.0"; nothing if none. NaNs are
// all alike.
std::optional<std::string> FindDifference(const std::vector<Tensor>& outputs,
                                          const std::vector<Tensor>& reference,
                                          Likeness likeness = Likeness::kSameBits);

// Outputs that hold the same bytes as in another call, though these now mean other numbers.
std::vector<Finding> FindIgnoredDTypes(const std::vector<Tensor>& outputs,
                                       const std::vector<Tensor>& others);

// From two runs whose outputs started as different fills. A random kernel may write both fills by
// chance, so for one that is not `repeatable` only a stretch of four bytes counts.
std::vector<Finding> FindUnwritten(const std::vector<Tensor>& first, std::byte first_fill,
                                   const std::vector<Tensor>& second, std::byte second_fill,
                                   bool repeatable);

// Against the outputs that a user's case expects. REQUIRES: there are such.
std::vector<Finding> FindWrongResults(const Case& tried, const std::vector<Tensor>& outputs);

}  // namespace opserve::cli
