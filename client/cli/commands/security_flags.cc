#include "client/cli/commands/security_flags.h"

#include <cstdlib>

#include "core/files/secret_files.h"
#include "core/status.h"

namespace opserve::cli {
namespace {

absl::StatusOr<std::string> ReadIfNamed(const std::optional<std::string>& path, const char* label) {
  return path ? ReadPemFile(*path, label) : std::string();
}

}  // namespace

absl::StatusOr<ClientOptions> ReadSecurity(const SecurityFlags& flags) {
  ClientOptions options;
  if (flags.tls || flags.ca_file || flags.certificate_file || flags.key_file || flags.server_name) {
    ClientTls tls{.server_name = flags.server_name.value_or("")};
    OPSERVE_ASSIGN_OR_RETURN(tls.authorities_pem, ReadIfNamed(flags.ca_file, "CERTIFICATE"));
    OPSERVE_ASSIGN_OR_RETURN(tls.certificate_pem,
                             ReadIfNamed(flags.certificate_file, "CERTIFICATE"));
    OPSERVE_ASSIGN_OR_RETURN(tls.key_pem, ReadIfNamed(flags.key_file, "PRIVATE KEY"));
    options.tls = std::move(tls);
  }
  if (flags.token_file) {
    OPSERVE_ASSIGN_OR_RETURN(const std::vector<std::string> tokens,
                             ReadTokenFile(*flags.token_file));
    options.token = tokens.front();
  } else if (const char* token = std::getenv("OPSERVE_TOKEN")) {
    options.token = token;
  }
  return options;
}

}  // namespace opserve::cli
