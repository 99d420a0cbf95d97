// Ready-made shape functions. They carry unknown dims, unknown ranks and ranges through.
#pragma once

#include <string>
#include <vector>

#include "graph/operator.h"

namespace opserve {

// Gives `output` the dtype, shape and format of `input`.
OPSERVE_API ge::graphStatus InferSameAs(ge::Operator& op, const std::string& input,
                                        const std::string& output);

// Gives `output` the NumPy broadcast of the inputs' shapes, and leaves its dtype alone. Logs why
// and fails if there is none.
OPSERVE_API ge::graphStatus InferBroadcastShape(ge::Operator& op,
                                                const std::vector<std::string>& inputs,
                                                const std::string& output);

}  // namespace opserve
