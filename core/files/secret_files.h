// Reading the files of TLS and bearer tokens. No failure's message cites their contents.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace opserve {

// One token on each line. Blank lines, lines that start with #, surrounding spaces and a byte order
// mark are ignored. Fails unless there is a token and all are printable ASCII without spaces.
absl::StatusOr<std::vector<std::string>> ReadTokenFile(const std::string& path);

// The text of a file that holds a PEM block whose label ends in `label`, such as "CERTIFICATE".
absl::StatusOr<std::string> ReadPemFile(const std::string& path, const std::string& label);

// Whether `text` can be sent as a token: gRPC aborts on a header that is not printable ASCII.
bool IsHeaderWord(std::string_view text);

}  // namespace opserve
