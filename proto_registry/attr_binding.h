#pragma once

#include "absl/status/status.h"
#include "core/attr.h"
#include "core/prototype.h"

namespace opserve {

// Gives each attribute its declared type: an integer becomes a Float, a dtype an Int, and one value
// a list. Fails with InvalidArgument if one is unknown, too large or of another type.
absl::Status ConformAttrs(const Prototype& prototype, AttrMap& attrs);

// Fails with InvalidArgument if a required attribute is missing.
absl::Status CheckRequiredAttrs(const Prototype& prototype, const AttrMap& attrs);

// The refusal of an attribute that the prototype lacks.
absl::Status UnknownAttr(const Prototype& prototype, const std::string& name);

}  // namespace opserve
