#include "core/secret_files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "core/text.h"

namespace opserve {
namespace {

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr size_t kLargest = size_t{1} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string text(file ? kLargest + 1 : 0, '\0');
  if (file) text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    return InvalidArgument("cannot read ", Printable(path), ": ", cause);
  }
  if (text.size() > kLargest) return InvalidArgument(Printable(path), " is larger than 1 MiB");
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return InvalidArgument(Printable(path), " is in UTF-16; save it as UTF-8");
  }
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

}  // namespace

bool IsHeaderWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isgraph);
}

absl::StatusOr<std::vector<std::string>> ReadTokenFile(const std::string& path) {
  OPSERVE_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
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
  OPSERVE_ASSIGN_OR_RETURN(std::string text, ReadSmallFile(path));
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
