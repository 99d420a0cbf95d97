#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace opserve {

// What a client must show to be served.
class Authenticator {
 public:
  // Admits everyone.
  Authenticator() = default;
  Authenticator(const std::vector<std::string>& tokens, bool needs_certificate);

  bool needs_certificate() const { return needs_certificate_; }
  bool needs_token() const { return !digests_.empty(); }

  // Judges the value of an authorization header. Fails with Unauthenticated. The time taken tells
  // nothing about the accepted tokens.
  absl::Status CheckToken(std::string_view authorization) const;

 private:
  // Comparing digests hides a token's length too.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(std::string_view token);

  std::vector<Digest> digests_;
  bool needs_certificate_ = false;
};

}  // namespace opserve
