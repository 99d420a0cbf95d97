#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/rpc/transport.h"

namespace opserve {

// Decides whether a client may call. If both checks are configured, it must pass both.
class Authenticator {
 public:
  // Admits everyone.
  Authenticator() = default;
  Authenticator(const std::vector<std::string>& tokens, bool needs_certificate);

  // Fails with Unauthenticated. The time taken tells nothing about the accepted tokens.
  absl::Status Check(const Transport& transport) const;

 private:
  // Comparing digests hides a token's length too.
  using Digest = std::array<unsigned char, 32>;
  static Digest DigestOf(std::string_view token);

  std::vector<Digest> digests_;
  bool needs_certificate_ = false;
};

}  // namespace opserve
