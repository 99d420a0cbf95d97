#include "core/files/secret_files.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {

bool IsHeaderWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isgraph);
}

absl::StatusOr<std::vector<std::string>> ReadTokenFile(const std::string& path) {
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  std::vector<std::string> tokens;
  int line_number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++line_number;
    const std::string token(absl::StripAsciiWhitespace(line));
    if (token.empty() || token.starts_with('#')) continue;
    if (!IsHeaderWord(token)) {
      return InvalidArgument(Printable(path), ":", line_number,
                             ": a token must be printable ASCII without spaces");
    }
    tokens.push_back(token);
  }
  if (tokens.empty()) return InvalidArgument(Printable(path), " holds no token");
  return tokens;
}

absl::StatusOr<std::string> ReadPemFile(const std::string& path, const std::string& label) {
  OPSERVE_ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  if (text.find(label + "-----") == std::string::npos) {
    return InvalidArgument(Printable(path), " holds no ", label, " in PEM format");
  }
  if (label == "PRIVATE KEY" && text.find("ENCRYPTED") != std::string::npos) {
    return InvalidArgument(Printable(path),
                           " holds an encrypted key; give it without a passphrase");
  }
  return text;
}

}  // namespace opserve
