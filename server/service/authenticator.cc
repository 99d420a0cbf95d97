#include "server/service/authenticator.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"

namespace opserve {

Authenticator::Authenticator(const std::vector<std::string>& tokens,
                             std::shared_ptr<const TlsCredentials> tls)
    : tls_(std::move(tls)) {
  for (const std::string& token : tokens) digests_.push_back(DigestOf(token));
}

Authenticator::Digest Authenticator::DigestOf(std::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::Status Authenticator::CheckToken(std::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header = AbslView(authorization);
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs a token: send the header \"authorization: Bearer TOKEN\"");
  }
  const Digest given = DigestOf(StdView(absl::StripAsciiWhitespace(header.substr(kScheme.size()))));
  bool is_accepted = false;
  for (const Digest& digest : digests_) {
    is_accepted |= CRYPTO_memcmp(given.data(), digest.data(), digest.size()) == 0;
  }
  return is_accepted ? absl::OkStatus() : absl::UnauthenticatedError("the token is not accepted");
}

absl::Status Authenticator::CheckCertificate(const ClientCertificate& certificate) const {
  if (certificate.leaf.empty()) {
    return absl::UnauthenticatedError("this server needs a client certificate");
  }
  if (tls_->Trusts(certificate)) return absl::OkStatus();
  return absl::UnauthenticatedError("the client certificate is no longer trusted");
}

}  // namespace opserve
