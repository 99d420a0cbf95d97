#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/text/address.h"
#include "server/rpc/rpc_host.h"

namespace opserve {

struct GrpcOptions {
  std::vector<Address> addresses;
  int io_threads = 1;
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

  // Stops listening, and tells clients to take new calls elsewhere. Those in flight go on.
  void SendClientsAway();

  // Closes the connections and cancels what is still running. Returns false if some kernel has
  // still not returned after `patience`; the process can then only exit.
  // REQUIRES: SendClientsAway has been called.
  bool Stop(Clock::duration patience);

 private:
  struct Parts;
  GrpcServer();

  std::unique_ptr<Parts> parts_;
  std::vector<Address> addresses_;
};

}  // namespace opserve
