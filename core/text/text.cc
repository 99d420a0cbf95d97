#include "core/text/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "core/status.h"

namespace opserve {
namespace {

// The length of the printable character at the start of `text`, or 0 if there is none.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return absl::ascii_isprint(lead) ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((static_cast<uint8_t>(byte) & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (static_cast<uint8_t>(byte) & 0x3FU);
  }
  // Below these lie overlong forms and, for two bytes, the C1 controls.
  constexpr std::array<uint32_t, 5> kLowest = {0, 0, 0xA0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool breaks_or_turns_line = code >= 0x2028 && code <= 0x202E;
  return code < kLowest.at(length) || code > 0x10FFFF || is_surrogate || breaks_or_turns_line
             ? 0
             : length;
}

std::string EscapeByte(char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\t') return "\\t";
  return absl::StrFormat("\\x%02x", static_cast<uint8_t>(byte));
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= to.size(); ++j) {
      const size_t replaced = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string Printable(std::string_view text, size_t max_bytes) {
  std::string result;
  while (!text.empty()) {
    if (result.size() >= max_bytes) return result + "...";
    const size_t length = PrintableLength(text);
    result += length > 0 ? std::string(text.substr(0, length)) : EscapeByte(text[0]);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string Quote(std::string_view text) {
  constexpr size_t kMostShown = 80;
  return Cat("\"", absl::StrReplaceAll(Printable(text, kMostShown), {{"\"", "\\\""}}), "\"");
}

std::string Cite(std::string_view kind, std::string_view name, size_t index) {
  return name.empty() ? Cat(kind, " ", index) : Cat(kind, " ", Quote(name));
}

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return Cat(bytes, " B");
  constexpr std::string_view kPrefixes = "KMGTPE";
  double amount = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; amount >= 1024; ++prefix) amount /= 1024;
  return absl::StrFormat("%g %ciB", std::round(amount * 10) / 10, kPrefixes[prefix]);
}

absl::StatusOr<size_t> ParseByteSize(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(AbslView(text)));
  const size_t number_end = std::min(lower.find_first_not_of("0123456789."), lower.size());
  std::string unit(absl::StripAsciiWhitespace(lower.substr(number_end)));
  if (unit.ends_with('b')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit[1] == 'i';
  if (is_binary) unit.pop_back();
  constexpr std::array<std::string_view, 5> kUnits = {"", "k", "m", "g", "t"};
  const auto* const found = std::ranges::find(kUnits, unit);
  double amount = 0;
  if (found != kUnits.end() && absl::SimpleAtod(lower.substr(0, number_end), &amount)) {
    amount *= std::pow(is_binary ? 1024 : 1000, found - kUnits.begin());
    if (amount < 0x1p62) return static_cast<size_t>(amount);
  }
  return InvalidArgument(Quote(text), " is not a size; write it like 512MiB, 2GB or 4096");
}

absl::StatusOr<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  absl::Duration duration;
  const bool is_duration = absl::ParseDuration(AbslView(text), &duration) ||
                           absl::ParseDuration(Cat(text, "s"), &duration);
  if (!is_duration || duration < absl::ZeroDuration()) {
    return InvalidArgument(Quote(text), " is not a time; write it like 30, 1.5s or 200ms");
  }
  const absl::Duration longest = absl::Hours(24 * 365);  // Keeps a deadline from overflowing.
  return absl::ToChronoMilliseconds(absl::Ceil(std::min(duration, longest), absl::Milliseconds(1)));
}

std::vector<std::string> NearestNames(std::string_view name,
                                      std::span<const std::string> candidates) {
  constexpr size_t kLongestCompared = 64;
  constexpr size_t kMostReturned = 3;
  const std::string wanted = absl::AsciiStrToLower(AbslView(name.substr(0, kLongestCompared)));
  std::vector<std::pair<size_t, std::string>> close;
  for (const std::string& candidate : candidates) {
    const std::string lower = absl::AsciiStrToLower(candidate);
    const size_t distance = EditDistance(wanted, lower);
    const bool overlaps = wanted.size() >= 3 && (lower.find(wanted) != std::string::npos ||
                                                 wanted.find(lower) != std::string::npos);
    if (overlaps || distance <= (wanted.size() + 2) / 3) close.emplace_back(distance, candidate);
  }
  std::ranges::sort(close);
  std::vector<std::string> nearest;
  for (auto& [distance, candidate] : close) {
    if (nearest.size() < kMostReturned) nearest.push_back(std::move(candidate));
  }
  return nearest;
}

}  // namespace opserve
