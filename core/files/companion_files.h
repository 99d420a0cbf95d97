#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "core/files/file_stamp.h"

namespace opserve {

// The regular file that `owner`, such as a graph file, names by the path `relative`. It must lie
// within the folder of `owner` or, if that is a link, of its target: a Hugging Face snapshot links
// both into one folder. Links are followed, but may not lead anywhere else. Fails with
// InvalidArgument.
absl::StatusOr<std::filesystem::path> FindCompanionFile(const std::filesystem::path& owner,
                                                        const std::string& relative);

// Of what that has `found`; by its name beside `owner`, since a link may come to lead elsewhere.
FileStamp StampOfCompanion(const std::filesystem::path& owner, const std::string& relative,
                           const std::filesystem::path& found);

}  // namespace opserve
