#include "server/grpc/tls_port.h"

#include <grpc/grpc_security.h>
#include <grpcpp/grpcpp.h>

namespace opserve {
namespace {

// gRPC's C++ credentials are fixed, or follow each file by itself on a timer. Only those of its C
// API ask before each handshake.
class TlsPort final : public grpc::ServerCredentials {
 public:
#if defined(GRPC_CPP_VERSION_MINOR) && GRPC_CPP_VERSION_MINOR >= 63
  explicit TlsPort(const Service& service) : ServerCredentials(nullptr), service_(service) {}
#else
  explicit TlsPort(const Service& service) : service_(service) {}
#endif

  // Calls are authenticated when they are routed.
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    // A client certificate is asked for but not required here, since health checks need none.
    const auto request = service_.snapshot()->authenticator.needs_certificate()
                             ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
    grpc_server_credentials* const credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(request, Fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // gRPC holds a lock of the port's meanwhile.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* port, grpc_ssl_server_certificate_config** config) {
    TlsPort& self = *static_cast<TlsPort*>(port);
    const std::shared_ptr<const Snapshot> served = self.service_.snapshot();
    const TlsPems& pems = served->authenticator.tls()->pems();
    if (pems == self.in_use_) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    self.in_use_ = pems;
    const grpc_ssl_pem_key_cert_pair identity = {pems.key.c_str(), pems.certificate.c_str()};
    // gRPC aborts without authorities, even where it asks no client for a certificate.
    const std::string& authorities = pems.client_ca.empty() ? pems.certificate : pems.client_ca;
    *config = grpc_ssl_server_certificate_config_create(authorities.c_str(), &identity, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Service& service_;
  TlsPems in_use_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> PortCredentials(const Service& service) {
  if (service.snapshot()->authenticator.tls() == nullptr) return grpc::InsecureServerCredentials();
  return std::make_shared<TlsPort>(service);
}

}  // namespace opserve
