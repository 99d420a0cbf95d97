#pragma once

#include <string_view>

#include "opserve/export.h"

namespace opserve {

using MissingAttrObserver = void (*)(std::string_view name);

// From now on `observer` is called, on the kernel's thread, each time that GetAttr gives null.
OPSERVE_API void ObserveMissingAttrs(MissingAttrObserver observer);

}  // namespace opserve
