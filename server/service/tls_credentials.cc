#include "server/service/tls_credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <vector>

#include "core/status.h"

namespace opserve {
namespace {

template <typename T, auto kFree>
using OpenSslPointer = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Certificates = std::vector<OpenSslPointer<X509, X509_free>>;

OpenSslPointer<BIO, BIO_free> PemReader(std::string_view pem) {
  return OpenSslPointer<BIO, BIO_free>(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Errors that stay in this thread's queue would be taken for those of a connection.
absl::Status OpenSslFailure(std::string_view what) {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return InvalidArgument(what, " (", reason == nullptr ? "no reason is known" : reason, ")");
}

// Fails if there is none, or if one is damaged, as in a file that is half written.
absl::StatusOr<Certificates> ParseCertificates(std::string_view pem) {
  const auto reader = PemReader(pem);
  Certificates certificates;
  while (X509* next = PEM_read_bio_X509_AUX(reader.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next);
  }
  if (certificates.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return OpenSslFailure("a certificate cannot be read");
  }
  ERR_clear_error();
  return certificates;
}

// Takes the steps that gRPC will, which would go on with the old certificate if one failed.
absl::Status CheckIdentity(const TlsPems& pems) {
  const absl::StatusOr<Certificates> chain = ParseCertificates(pems.certificate);
  if (!chain.ok()) return WithContext("--tls-cert", chain.status());
  const OpenSslPointer<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  bool is_usable = context && SSL_CTX_use_certificate(context.get(), chain->front().get()) == 1;
  for (size_t i = 1; is_usable && i < chain->size(); ++i) {
    is_usable = SSL_CTX_add1_chain_cert(context.get(), (*chain)[i].get()) == 1;
  }
  if (!is_usable) return OpenSslFailure("--tls-cert cannot be used");

  std::string no_passphrase;
  const OpenSslPointer<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(PemReader(pems.key).get(), nullptr, nullptr, no_passphrase.data()));
  if (!key) return OpenSslFailure("--tls-key cannot be read");
  if (SSL_CTX_use_PrivateKey(context.get(), key.get()) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return OpenSslFailure("--tls-key is not the key of --tls-cert");
  }
  return absl::OkStatus();
}

bool LeadsToAuthority(const std::string& pem, X509_STORE* authorities) {
  const absl::StatusOr<Certificates> chain = ParseCertificates(pem);
  if (!chain.ok()) return false;
  STACK_OF(X509)* const links = sk_X509_new_null();
  for (const auto& link : *chain) sk_X509_push(links, link.get());
  X509_STORE_CTX* const context = X509_STORE_CTX_new();
  const bool leads = context != nullptr &&
                     X509_STORE_CTX_init(context, authorities, chain->front().get(), links) == 1 &&
                     X509_verify_cert(context) == 1;
  X509_STORE_CTX_free(context);
  sk_X509_free(links);
  ERR_clear_error();
  return leads;
}

// A client that resumes a TLS session shows its leaf alone, so the intermediates of earlier
// handshakes are kept, across reloads. They only link a leaf to an authority, and are none.
class SeenIntermediates {
 public:
  void Add(std::string_view pem) {
    constexpr size_t kMostKept = 64;
    const std::lock_guard lock(mutex_);
    if (pem.empty() || std::ranges::count(pems_, pem) > 0) return;
    if (pems_.size() == kMostKept) pems_.erase(pems_.begin());
    pems_.emplace_back(pem);
  }

  std::vector<std::string> All() const {
    const std::lock_guard lock(mutex_);
    return pems_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> pems_;
};

}  // namespace

TlsCredentials::TlsCredentials(TlsPems pems)
    : pems_(std::move(pems)), authorities_(X509_STORE_new(), X509_STORE_free) {
  // As in gRPC's handshake, an authority need not be a root.
  X509_STORE_set_flags(authorities_.get(), X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
}

absl::StatusOr<std::shared_ptr<const TlsCredentials>> TlsCredentials::Make(TlsPems pems) {
  OPSERVE_RETURN_IF_ERROR(CheckIdentity(pems));
  std::shared_ptr<const TlsCredentials> self(new TlsCredentials(std::move(pems)));
  if (self->pems_.client_ca.empty()) return self;
  const absl::StatusOr<Certificates> authorities = ParseCertificates(self->pems_.client_ca);
  if (!authorities.ok()) return WithContext("--tls-client-ca", authorities.status());
  for (const auto& authority : *authorities) {
    if (X509_STORE_add_cert(self->authorities_.get(), authority.get()) != 1) {
      return OpenSslFailure("--tls-client-ca cannot be used");
    }
  }
  return self;
}

bool TlsCredentials::Trusts(const ClientCertificate& certificate) const {
  constexpr size_t kMostRemembered = 4096;
  static auto& seen = *new SeenIntermediates();
  {
    const std::lock_guard lock(mutex_);
    if (trusted_leaves_.contains(certificate.leaf)) return true;
  }
  const auto is_linked_by = [&](std::string_view intermediates) {
    return LeadsToAuthority(Cat(certificate.leaf, intermediates), authorities_.get());
  };
  if (!is_linked_by(certificate.intermediates) &&
      !(certificate.intermediates.empty() && std::ranges::any_of(seen.All(), is_linked_by))) {
    return false;
  }
  seen.Add(certificate.intermediates);
  const std::lock_guard lock(mutex_);
  if (trusted_leaves_.size() == kMostRemembered) trusted_leaves_.clear();
  trusted_leaves_.emplace(certificate.leaf);
  return true;
}

}  // namespace opserve
