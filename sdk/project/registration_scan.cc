#include "sdk/project/registration_scan.h"

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"

namespace opserve::cli {
namespace {

using Tokens = std::vector<std::string_view>;
using TokenSpan = std::span<const std::string_view>;

bool IsString(std::string_view token) { return token.size() >= 2 && token.front() == '"'; }
std::string_view Unquoted(std::string_view string) { return string.substr(1, string.size() - 2); }

// The length of the word, comment, literal or other character that `text` starts with.
size_t TokenLength(std::string_view text) {
  const auto through = [text](std::string_view end) {
    return std::min(text.find(end, 2), text.size()) + end.size();
  };
  if (text.starts_with("//")) return through("\n");
  if (text.starts_with("/*")) return through("*/");
  if (text.front() == '"' || text.front() == '\'') {
    size_t end = 1;
    while (end < text.size() && text[end] != text.front() && text[end] != '\n') {
      end += text[end] == '\\' ? 2 : 1;
    }
    return end + 1;
  }
  return std::max<size_t>(std::ranges::find_if_not(text, IsWordCharacter) - text.begin(), 1);
}

// Leaves out comments and space.
Tokens Tokenize(std::string_view source) {
  Tokens tokens;
  while (!source.empty()) {
    const std::string_view token = source.substr(0, TokenLength(source));
    source.remove_prefix(token.size());
    const bool is_comment = token.starts_with("//") || token.starts_with("/*");
    if (!is_comment && !absl::ascii_isspace(token.front())) tokens.push_back(token);
  }
  return tokens;
}

// The name that `before` gives to a string that follows it, as in `name =`, `name[] =` or
// `#define name`; or nothing.
std::string_view NameDefinedBy(TokenSpan before) {
  const auto from_end = [before](size_t count) {
    return count <= before.size() ? before[before.size() - count] : std::string_view();
  };
  if (from_end(2) == "define") return from_end(1);
  if (from_end(1) != "=") return {};
  return from_end(2) == "]" ? from_end(4) : from_end(2);
}

std::multimap<std::string_view, std::string_view> StringConstants(TokenSpan tokens) {
  std::multimap<std::string_view, std::string_view> constants;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (!IsString(tokens[i]) || IsString(tokens[i + 1])) continue;
    const std::string_view name = NameDefinedBy(tokens.first(i));
    if (!name.empty()) constants.emplace(name, Unquoted(tokens[i]));
  }
  return constants;
}

}  // namespace

Registrations ScanRegistrations(std::string_view source) {
  const Tokens tokens = Tokenize(source);
  const auto constants = StringConstants(tokens);
  Registrations found;
  for (size_t i = 0; i + 3 < tokens.size(); ++i) {
    if (tokens[i + 1] != "(") continue;
    const std::string_view macro = tokens[i];
    const std::string_view argument = tokens[i + 2];
    if (macro == "REG_OP" || macro == "REG_CUST_OP") {
      found.prototypes.emplace(argument);
    } else if (macro.ends_with("INFER_FUNC_REG") || macro.ends_with("VERIFY_FUNC_REG")) {
      found.shape_functions.emplace(argument);
    } else if (macro == "REGISTER_CUSTOM_OP") {
      found.has_adapter = true;
    } else if (macro == "REGISTER_CPU_KERNEL") {
      const bool is_one_token = tokens[i + 3] == ",";
      if (is_one_token && IsString(argument)) {
        found.kernels.emplace(Unquoted(argument));
      } else if (is_one_token && constants.count(argument) == 1) {
        found.kernels.emplace(constants.find(argument)->second);
      } else {
        found.has_unnamed_kernel = true;
      }
    }
  }
  return found;
}

std::set<std::string> ScanIncludes(std::string_view source) {
  const Tokens tokens = Tokenize(source);
  std::set<std::string> names;
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (tokens[i] == "#" && tokens[i + 1] == "include" && IsString(tokens[i + 2])) {
      names.emplace(Unquoted(tokens[i + 2]));
    }
  }
  return names;
}

}  // namespace opserve::cli
