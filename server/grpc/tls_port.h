#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "server/service/service.h"

namespace opserve {

// For one listening port. Each handshake uses the TLS credentials of the service's snapshot at
// that time; without any, there is no TLS. The result and `service` must outlive the gRPC server.
std::shared_ptr<grpc::ServerCredentials> PortCredentials(const Service& service);

}  // namespace opserve
