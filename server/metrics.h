#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "core/exec/buffer_pool.h"
#include "core/text/address.h"
#include "server/rpc/rpc_host.h"

namespace opserve {

// Serves Prometheus metrics at /metrics; docs/server.md lists them. Thread-safe.
class Metrics {
 public:
  // `host` and `memory` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Metrics>> Start(const Address& address, const RpcHost& host,
                                                        const BufferPool& memory);
  virtual ~Metrics() = default;

  // With the port that the system chose for port 0.
  virtual Address address() const = 0;
  virtual void Count(const CallRecord& record) = 0;
};

}  // namespace opserve
