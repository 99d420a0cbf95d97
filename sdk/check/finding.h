#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opserve::cli {

// The kinds of finding, as reports name them.
namespace kind {
inline constexpr std::string_view kOutOfBounds = "out-of-bounds";
inline constexpr std::string_view kUnwritten = "unwritten-output";
inline constexpr std::string_view kInputModified = "input-modified";
inline constexpr std::string_view kBlockDependent = "block-dependent";
inline constexpr std::string_view kRace = "race";
inline constexpr std::string_view kIgnoredDType = "ignored-dtype";
inline constexpr std::string_view kRefused = "refused";
inline constexpr std::string_view kCrash = "crash";
inline constexpr std::string_view kHang = "hang";
inline constexpr std::string_view kBadShape = "bad-shape";
inline constexpr std::string_view kWrongResult = "wrong-result";
}  // namespace kind

struct Finding {
  std::string_view kind;
  std::string subject;  // Findings of one kind and subject are taken to have one cause.
  std::string text;
  std::vector<std::string> backtrace = {};
};

}  // namespace opserve::cli
