#include "server/plugins/folder/ini.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/files/text_file.h"
#include "core/status.h"
#include "core/text/text.h"

namespace opserve {
namespace {

absl::string_view WithoutComment(absl::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const bool starts_word = i == 0 || absl::ascii_isblank(text[i - 1]) || text[i - 1] == ']';
    if (starts_word && (text[i] == '#' || text[i] == ';')) text = text.substr(0, i);
  }
  return absl::StripAsciiWhitespace(text);
}

absl::string_view ReadValue(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const size_t end = absl::StartsWith(text, "\"") ? text.find('"', 1) : absl::string_view::npos;
  const bool is_quoted =
      end != absl::string_view::npos && WithoutComment(text.substr(end + 1)).empty();
  return is_quoted ? text.substr(1, end - 1) : WithoutComment(text);
}

}  // namespace

absl::StatusOr<std::vector<IniEntry>> ParseIni(std::string_view text, std::string_view file_name) {
  const std::string plain = absl::StrReplaceAll(AbslView(text), {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<IniEntry> entries;
  std::string section;
  int number = 0;
  for (const absl::string_view bytes : absl::StrSplit(plain, '\n')) {
    // Where files were joined, any line may be the first of one.
    const absl::string_view whole_line =
        AbslView(TextOfFile(StdView(bytes)).value_or(StdView(bytes)));
    const std::string place = Cat(Printable(file_name), ":", ++number);
    const absl::string_view line = WithoutComment(whole_line);
    if (line.empty()) continue;
    const size_t separator = line.find_first_of("=:");
    if (line.front() == '[' && line.back() == ']') {
      section = std::string(absl::StripAsciiWhitespace(line.substr(1, line.size() - 2)));
    } else if (line.front() == '[' || separator == 0 || separator == absl::string_view::npos) {
      return InvalidArgument(place, ": ", Quote(StdView(line)),
                             " is neither [section] nor key=value");
    } else if (section.empty()) {
      return InvalidArgument(place, ": ", Quote(StdView(line)), " comes before any [section]");
    } else {
      const absl::string_view key = absl::StripAsciiWhitespace(line.substr(0, separator));
      const absl::string_view rest = whole_line.substr(whole_line.find_first_of("=:") + 1);
      entries.push_back({section, std::string(key), std::string(ReadValue(rest)), place});
    }
  }
  return entries;
}

}  // namespace opserve
