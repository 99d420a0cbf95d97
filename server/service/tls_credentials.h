#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct x509_store_st;

namespace opserve {

struct TlsPems {
  std::string certificate;
  std::string key;
  std::string client_ca;  // Empty if clients need no certificate.

  bool operator==(const TlsPems&) const = default;
};

// What a client showed in its handshake, in PEM. Empty for nothing.
struct ClientCertificate {
  std::string_view leaf;
  std::string_view intermediates;
};

// The server's certificate and key, and the authorities of its clients. Thread-safe.
class TlsCredentials {
 public:
  // Fails, naming the flag, unless handshakes can work with these.
  static absl::StatusOr<std::shared_ptr<const TlsCredentials>> Make(TlsPems pems);

  const TlsPems& pems() const { return pems_; }

  // A connection outlives the authorities that its handshake was judged by, so this asks the
  // present ones. Dates and purposes are left to the handshake.
  bool Trusts(const ClientCertificate& certificate) const;

 private:
  explicit TlsCredentials(TlsPems pems);

  const TlsPems pems_;
  const std::unique_ptr<x509_store_st, void (*)(x509_store_st*)> authorities_;
  mutable std::mutex mutex_;
  mutable std::set<std::string, std::less<>>
      trusted_leaves_;  // Verifying takes longer than a call.
};

}  // namespace opserve
