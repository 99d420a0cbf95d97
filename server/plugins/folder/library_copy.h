#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "core/exec/descriptor.h"

namespace opserve {

// A copy of a plugin's code, for reading only. Without it, a worker that starts later could load
// other code than was described.
absl::StatusOr<Descriptor> CopyLibrary(const std::filesystem::path& path);

}  // namespace opserve
