// From the entries of a file of cases, which may each stand for several, to one for each case.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve::cli {

using CaseJson = nlohmann::ordered_json;

// Fails unless the member, if there is one, has the type of `fallback`.
absl::StatusOr<CaseJson> Member(const CaseJson& entry, const char* key, const CaseJson& fallback);

// Whether it is in the form of the vendor's msopst tool.
bool IsMsopstEntry(const CaseJson& entry);
// Its inputs are then a list, in the prototype's order; null stands for an absent one.
absl::StatusOr<CaseJson> FromMsopst(const CaseJson& entry);

// One entry for each choice among the lists of dtypes, shapes and ranges that describe its tensors.
absl::StatusOr<std::vector<CaseJson>> ExpandChoices(const CaseJson& entry);

}  // namespace opserve::cli
