#include "server/credential_files.h"

#include <filesystem>

#include "core/files/secret_files.h"
#include "core/status.h"

namespace opserve {
namespace {

template <typename Content>
using CredentialReader = absl::StatusOr<Content> (*)(const std::string& path);

absl::StatusOr<std::string> ReadCertificates(const std::string& path) {
  return ReadPemFile(path, "CERTIFICATE");
}

absl::StatusOr<std::string> ReadKey(const std::string& path) {
  return ReadPemFile(path, "PRIVATE KEY");
}

template <typename Content>
absl::StatusOr<CredentialFile<Content>> ReadFirst(const std::string& path,
                                                  CredentialReader<Content> read) {
  OPSERVE_ASSIGN_OR_RETURN(Content content, read(path));
  std::error_code ignored;
  return CredentialFile<Content>{path, std::move(content),
                                 std::filesystem::is_regular_file(path, ignored)};
}

template <typename Content>
absl::StatusOr<Content> ReadAgain(const CredentialFile<Content>& file,
                                  CredentialReader<Content> read) {
  return file.can_be_read_again ? read(file.path) : file.first_content;
}

}  // namespace

absl::StatusOr<TokenFile> OpenTokenFile(const std::string& path) {
  return ReadFirst(path, ReadTokenFile);
}

absl::StatusOr<PemFile> OpenCertificateFile(const std::string& path) {
  return ReadFirst(path, ReadCertificates);
}

absl::StatusOr<PemFile> OpenKeyFile(const std::string& path) { return ReadFirst(path, ReadKey); }

absl::StatusOr<Authenticator> CredentialFiles::Read() const {
  OPSERVE_ASSIGN_OR_RETURN(const auto accepted, ReadAgain(tokens, ReadTokenFile));
  if (!certificate.is_given()) return Authenticator(accepted);
  TlsPems pems;
  OPSERVE_ASSIGN_OR_RETURN(pems.certificate, ReadAgain(certificate, ReadCertificates));
  OPSERVE_ASSIGN_OR_RETURN(pems.key, ReadAgain(key, ReadKey));
  OPSERVE_ASSIGN_OR_RETURN(pems.client_ca, ReadAgain(client_ca, ReadCertificates));
  OPSERVE_ASSIGN_OR_RETURN(auto tls, TlsCredentials::Make(std::move(pems)));
  return Authenticator(accepted, std::move(tls));
}

}  // namespace opserve
