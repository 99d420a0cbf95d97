#pragma once

#include <string_view>

#include "core/dtype.h"
#include "opserve/export.h"

namespace opserve {

// Reads the text of a port's TensorType expression. Real prototypes hold much there that is not
// valid C++, so this picks out the names of dtypes and of sets, forgives known misspellings, and
// ignores the rest. Text with no such name allows every dtype.
OPSERVE_API DTypeSet ParsePortTypes(std::string_view text);

}  // namespace opserve
