#include "core/text/json_text.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

// The string or comment that `text` starts with; all of `text` if that never ends.
std::string_view LeadingStringOrComment(std::string_view text) {
  if (text.starts_with('/')) {
    const std::string_view closer = text.starts_with("/*") ? "*/" : "\n";
    return text.substr(0, std::min(text.find(closer, 2), text.size()) + closer.size());
  }
  size_t close = 1;
  while (close < text.size() && text[close] != '"') close += text[close] == '\\' ? 2 : 1;
  return text.substr(0, close + 1);
}

}  // namespace

std::string QuoteNonFiniteNumbers(std::string_view json) {
  std::string quoted;
  while (!json.empty()) {
    const auto ends_bare = [](char c) { return c == '"' || c == '/'; };
    const std::string_view bare(json.begin(), std::ranges::find_if(json, ends_bare));
    const std::string_view kept = LeadingStringOrComment(json.substr(bare.size()));
    quoted += absl::StrReplaceAll(
        AbslView(bare),
        {{"NaN", R"("NaN")"}, {"Infinity", R"("Infinity")"}, {"-Infinity", R"("-Infinity")"}});
    quoted += kept;
    json.remove_prefix(bare.size() + kept.size());
  }
  return quoted;
}

}  // namespace opserve
