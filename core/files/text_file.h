#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opserve {

// What a text file holds, without any byte order mark. Fails with InvalidArgument for UTF-16.
absl::StatusOr<std::string_view> TextOfFile(std::string_view bytes);

// A file of settings, without any byte order mark. Fails with InvalidArgument, naming the file.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t most_bytes = size_t{1} << 20);

}  // namespace opserve
