#include "server/http/tls_sessions.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

namespace opserve::http {
namespace {

gnutls_session_t SessionOf(MHD_Connection* connection) {
  const MHD_ConnectionInfo* const info =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
  return info == nullptr ? nullptr : static_cast<gnutls_session_t>(info->tls_session);
}

gnutls_datum_t DatumOf(std::string& text) {
  return {reinterpret_cast<unsigned char*>(text.data()), static_cast<unsigned>(text.size())};
}

// With files that GnuTLS cannot read, handshakes fail.
std::shared_ptr<void> CredentialsOf(TlsPems pems) {
  gnutls_certificate_credentials_t credentials = nullptr;
  if (gnutls_certificate_allocate_credentials(&credentials) < 0) return nullptr;
  const gnutls_datum_t certificate = DatumOf(pems.certificate);
  const gnutls_datum_t key = DatumOf(pems.key);
  const gnutls_datum_t authorities = DatumOf(pems.client_ca);
  gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
  if (authorities.size > 0) {
    gnutls_certificate_set_x509_trust_mem(credentials, &authorities, GNUTLS_X509_FMT_PEM);
  }
  return {credentials, gnutls_certificate_free_credentials};
}

}  // namespace

void TlsSessions::OnConnection(void* self, MHD_Connection* connection, void** held,
                               MHD_ConnectionNotificationCode event) {
  if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
    delete static_cast<std::shared_ptr<void>*>(std::exchange(*held, nullptr));
    return;
  }
  auto& sessions = *static_cast<TlsSessions*>(self);
  const std::shared_ptr<const Snapshot> served = sessions.service_.snapshot();
  if (const TlsPems& pems = served->authenticator.tls()->pems(); pems != sessions.pems_) {
    sessions.pems_ = pems;
    sessions.credentials_ = CredentialsOf(pems);
  }
  *held = new std::shared_ptr<void>(sessions.credentials_);
  gnutls_session_t session = SessionOf(connection);
  gnutls_credentials_clear(session);
  if (sessions.credentials_ == nullptr) return;
  gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, sessions.credentials_.get());
  // Asked for but not required, since health checks need none.
  if (served->authenticator.needs_certificate()) {
    gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
  }
}

PemChain TlsSessions::VerifiedCertificateOf(MHD_Connection* connection) {
  gnutls_session_t session = SessionOf(connection);
  unsigned count = 0;
  const gnutls_datum_t* const shown =
      session ? gnutls_certificate_get_peers(session, &count) : nullptr;
  if (shown == nullptr) return {};
  std::string purpose = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st demand = {GNUTLS_DT_KEY_PURPOSE_OID, DatumOf(purpose).data, 0};
  unsigned flaws = 0;
  if (gnutls_certificate_verify_peers(session, &demand, 1, &flaws) < 0 || flaws != 0) return {};
  PemChain chain;
  for (unsigned i = 0; i < count; ++i) {
    gnutls_datum_t pem = {};
    if (gnutls_pem_base64_encode2("CERTIFICATE", &shown[i], &pem) < 0) return {};
    (i == 0 ? chain.leaf : chain.intermediates).append(reinterpret_cast<char*>(pem.data), pem.size);
    gnutls_free(pem.data);
  }
  return chain;
}

}  // namespace opserve::http
