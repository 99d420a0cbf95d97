#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/text/address.h"
#include "server/rpc/rpc_host.h"

namespace opserve {

// In PEM. Without a certificate there is no TLS.
struct TlsOptions {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

struct GrpcOptions {
  std::vector<Address> addresses;
  TlsOptions tls;
  int io_threads = 1;
  size_t max_message_bytes = size_t{1} << 30;
  Clock::duration max_connection_age{0};  // 0 for no limit.
};

// Serves the RPCs over gRPC.
class GrpcServer {
 public:
  // Listens on all the addresses, or fails. `host` must outlive the server.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(const GrpcOptions& options,
                                                           RpcHost& host);
  // REQUIRES: Stop has returned true.
  ~GrpcServer();

  // With the ports that the system chose for any port 0.
  const std::vector<Address>& addresses() const { return addresses_; }

  // Closes the connections and cancels what is still running. Returns false if some kernel has
  // still not returned after `patience`; the process can then only exit.
  bool Stop(Clock::duration patience);

 private:
  struct Parts;
  GrpcServer();

  std::unique_ptr<Parts> parts_;
  std::vector<Address> addresses_;
};

}  // namespace opserve
