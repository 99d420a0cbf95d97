// The values of flags. A failure names the flag.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/model/precision.h"

namespace opserve::cli {

absl::StatusOr<std::chrono::milliseconds> ParseTime(std::string_view flag, const std::string& text);
absl::StatusOr<int> ParseThreads(std::string_view flag, const std::string& text);
absl::StatusOr<uint64_t> ParseSeed(const std::string& text);
absl::StatusOr<bool> ParseIsolation(const std::string& text);
absl::StatusOr<Precision> ParsePrecision(const std::string& text);
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    std::string_view flag, const std::vector<std::string>& texts);

}  // namespace opserve::cli
