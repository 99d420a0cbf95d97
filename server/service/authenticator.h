#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/service/tls_credentials.h"

namespace opserve {

// What a client must show to be served, and what the server shows it.
class Authenticator {
 public:
  // Admits everyone.
  Authenticator() = default;
  explicit Authenticator(const std::vector<std::string>& tokens,
                         std::shared_ptr<const TlsCredentials> tls = nullptr);

  // Null without TLS.
  const TlsCredentials* tls() const { return tls_.get(); }

  bool needs_certificate() const { return tls_ && !tls_->pems().client_ca.empty(); }
  bool needs_token() const { return !digests_.empty(); }

  // Judges the value of an authorization header. Fails with Unauthenticated. The time taken tells
  // nothing about the accepted tokens.
  absl::Status CheckToken(std::string_view authorization) const;
  // Fails with Unauthenticated. REQUIRES: needs_certificate().
  absl::Status CheckCertificate(const ClientCertificate& certificate) const;

 private:
  // Comparing digests hides a token's length too.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(std::string_view token);

  std::vector<Digest> digests_;
  std::shared_ptr<const TlsCredentials> tls_;
};

}  // namespace opserve
