#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve {

// Makes untrusted text safe for one line of a log or a terminal. Well-formed UTF-8 stays; control
// characters and stray bytes become escapes such as \n and \xff. Text past `max_bytes` becomes
// "...". Applying it twice changes nothing more.
std::string Printable(std::string_view text, size_t max_bytes = std::string::npos);

// A short, printable form of `text` in double quotes, for citing a name in a message.
std::string Quote(std::string_view text);

// Names one of a list in a message: `input "x"`, or `input 2` if it has no name.
std::string Cite(std::string_view kind, std::string_view name, size_t index);

// "512 B", "1.5 MiB".
std::string FormatBytes(size_t bytes);

// Reads "4096", "512MiB", "1.5 GB" or "2Gi". KB, MB... are powers of 1000, KiB, MiB... of 1024.
absl::StatusOr<size_t> ParseByteSize(std::string_view text);

// Reads "30", which is seconds, "1.5s", "200ms" or "5m". More than a year counts as a year.
absl::StatusOr<std::chrono::milliseconds> ParseDuration(std::string_view text);

// Up to three of `candidates` that `name` may be a misspelling or a part of, likeliest first.
std::vector<std::string> NearestNames(std::string_view name,
                                      std::span<const std::string> candidates);

}  // namespace opserve
