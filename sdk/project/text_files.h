// The small files of a project. Failures name the file.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace opserve::cli {

// "cannot ACTION PATH: cause", where `number` is an errno.
absl::Status FileError(std::string_view action, const std::filesystem::path& path,
                       int number = errno);

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path);

// Makes the folders above `path` too. Fails if the file exists, and leaves none if it fails.
absl::Status WriteNewFile(const std::filesystem::path& path, std::string_view text);

// `path` in a form that no program takes for an option or a response file.
std::string AsArgument(const std::filesystem::path& path);

}  // namespace opserve::cli
