#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/service/authenticator.h"

namespace opserve {

// A file that a flag names, and what it held at the start.
template <typename Content>
struct CredentialFile {
  std::string path;  // Empty if the flag was not given.
  Content first_content = {};
  bool can_be_read_again = false;  // A pipe cannot.

  bool is_given() const { return !path.empty(); }
};

using TokenFile = CredentialFile<std::vector<std::string>>;
using PemFile = CredentialFile<std::string>;

absl::StatusOr<TokenFile> OpenTokenFile(const std::string& path);
absl::StatusOr<PemFile> OpenCertificateFile(const std::string& path);
absl::StatusOr<PemFile> OpenKeyFile(const std::string& path);

struct CredentialFiles {
  TokenFile tokens;
  PemFile certificate;
  PemFile key;
  PemFile client_ca;

  // As the files are now. Fails if any is bad, or if they do not belong together.
  absl::StatusOr<Authenticator> Read() const;
};

}  // namespace opserve
