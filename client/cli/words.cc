#include "client/cli/words.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/notation.h"

namespace opserve::cli {
namespace {

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text.front()) &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

}  // namespace

std::string ShellWord(const std::string& text) {
  const auto is_plain = [&](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./+").find(c) != std::string_view::npos ||
           (c == '=' && text.starts_with("--"));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  return Cat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string Counted(size_t count, std::string_view noun) {
  return Cat(count, " ", noun, count == 1 ? "" : "s");
}

Assignment SplitAssignment(std::string_view argument, std::span<const Port> ports) {
  for (const Port& port : ports) {
    const size_t size = port.name.size();
    if (argument.starts_with(port.name + "=")) {
      return {argument.substr(0, size), argument.substr(size + 1)};
    }
  }
  const size_t equals = argument.find('=');
  const std::string_view name = Trim(argument.substr(0, equals));
  const size_t colon = name.find(':');
  const bool is_name = IsIdentifier(name.substr(0, colon)) &&
                       (colon == std::string_view::npos || IsIdentifier(name.substr(colon + 1)));
  if (equals == std::string_view::npos || !is_name) return {"", argument};
  return {name, argument.substr(equals + 1)};
}

}  // namespace opserve::cli
