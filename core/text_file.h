#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace opserve {

// A file of settings, of at most 1 MiB, without any byte order mark. Fails with InvalidArgument,
// naming the file.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

}  // namespace opserve
