#include "client/cli/commands/flag_values.h"

#include "absl/strings/numbers.h"
#include "client/cli/words.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text/notation.h"
#include "core/text/text.h"

namespace opserve::cli {

absl::StatusOr<std::chrono::milliseconds> ParseTime(std::string_view flag,
                                                    const std::string& text) {
  const absl::StatusOr<std::chrono::milliseconds> timeout = ParseDuration(text);
  if (timeout.ok() && timeout->count() > 0) return *timeout;
  return InvalidArgument(flag, " takes a time above zero, such as 30, 1.5s or 200ms, not ",
                         Quote(text));
}

absl::StatusOr<int> ParseThreads(std::string_view flag, const std::string& text) {
  int threads = 0;
  if (absl::SimpleAtoi(text, &threads) && threads >= 1 && threads <= limits::kMaxThreads)
    return threads;
  return InvalidArgument(flag, " takes a number from 1 to ", limits::kMaxThreads, ", not ",
                         Quote(text));
}

absl::StatusOr<uint64_t> ParseSeed(const std::string& text) {
  uint64_t seed = 0;
  if (absl::SimpleAtoi(text, &seed)) return seed;
  return InvalidArgument("--seed takes a whole number from 0 to 2^64 - 1, not ", Quote(text));
}

absl::StatusOr<Precision> ParsePrecision(const std::string& text) {
  if (text == "float32") return Precision::kFloat32;
  if (text == "bfloat16") return Precision::kBfloat16;
  return InvalidArgument("--precision takes float32 or bfloat16, not ", Quote(text));
}

absl::StatusOr<bool> ParseIsolation(const std::string& text) {
  if (text == "process" || text == "none") return text == "process";
  return InvalidArgument("--plugin-isolation takes process or none, not ", Quote(text));
}

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    std::string_view flag, const std::vector<std::string>& texts) {
  std::map<std::string, std::string> pairs;
  for (const std::string& text : texts) {
    // A model's names may hold any character, but a resident tensor's holds no '='.
    const size_t equals = text.rfind('=');
    const std::string_view name = Trim(std::string_view(text).substr(0, equals));
    const std::string tensor = equals == std::string::npos ? "" : text.substr(equals + 1);
    if (name.empty() || tensor.empty())
      return InvalidArgument(flag, " takes NAME=TENSOR, not ", Quote(text));
    if (!pairs.emplace(name, tensor).second)
      return InvalidArgument(flag, " names ", Quote(name), " twice");
  }
  return pairs;
}

}  // namespace opserve::cli
