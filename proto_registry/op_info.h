#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "opserve/export.h"
#include "proto_registry/registrations.h"

namespace opserve {

// Applies one line of op info, such as opInfo.flagSupportBlockDim=True. Keys that only concern the
// vendor's runtime are ignored. Fails with InvalidArgument on a bad value.
OPSERVE_API absl::Status ApplyOpInfo(std::string_view key, std::string_view value,
                                     RegisteredPrototype& registered);

// Says what was probably meant, if ApplyOpInfo ignores this line for a slip in its spelling.
OPSERVE_API std::optional<std::string> NearMissInOpInfo(std::string_view key,
                                                        std::string_view value);

}  // namespace opserve
