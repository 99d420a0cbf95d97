// Reads .ini text. inih would cut lines at 200 bytes, which op info's lists of types pass, and take
// an indented key for the rest of the line above.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve {

struct IniEntry {
  std::string section;
  std::string key;
  std::string value;
  std::string place;  // "file:line".
};

// The entries in their order, repeated ones too. A line is "[section]", "key = value" or "key:
// value". A comment starts with # or ; at a line's start or after a space, but not within a value
// in double quotes. Fails with InvalidArgument, citing `file_name` and the line.
absl::StatusOr<std::vector<IniEntry>> ParseIni(std::string_view text, std::string_view file_name);

}  // namespace opserve
