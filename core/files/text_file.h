#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace opserve {

// A file of settings, without any byte order mark. Fails with InvalidArgument, naming the file.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t most_bytes = size_t{1} << 20);

}  // namespace opserve
