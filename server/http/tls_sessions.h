#pragma once

#include <microhttpd.h>

#include <memory>
#include <string>

#include "server/service/service.h"

namespace opserve::http {

struct PemChain {
  std::string leaf;
  std::string intermediates;
};

// Gives each new connection the certificate and the authorities that are being served. The library
// would keep those of its start. For the daemon's thread.
class TlsSessions {
 public:
  explicit TlsSessions(const Service& service) : service_(service) {}

  // For MHD_OPTION_NOTIFY_CONNECTION, with a TlsSessions.
  static void OnConnection(void* self, MHD_Connection* connection, void** held,
                           MHD_ConnectionNotificationCode event);

  // Empty unless the client showed one that its connection's authorities vouch for now.
  static PemChain VerifiedCertificateOf(MHD_Connection* connection);

 private:
  const Service& service_;
  TlsPems pems_;
  std::shared_ptr<void> credentials_;  // Of those.
};

}  // namespace opserve::http
