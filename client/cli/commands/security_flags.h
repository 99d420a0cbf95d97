#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "opserve/client.h"

namespace opserve::cli {

struct SecurityFlags {
  bool tls = false;
  std::optional<std::string> ca_file;
  std::optional<std::string> certificate_file;
  std::optional<std::string> key_file;
  std::optional<std::string> server_name;
  std::optional<std::string> token_file;
};

// Reads the files that the flags name, and OPSERVE_TOKEN. No flag takes a token itself, since other
// users can see a command line.
absl::StatusOr<ClientOptions> ReadSecurity(const SecurityFlags& flags);

}  // namespace opserve::cli
