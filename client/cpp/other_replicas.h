#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/connection.h"
#include "client/cpp/replica_list.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

// Carries news of writes between the replica that holds a client's resident tensors, its home, and
// the others, so that none serves what was replaced or deleted elsewhere. Thread-safe.
// docs/architecture.md has the protocol, which the Python client follows too.
class OtherReplicas {
 public:
  // `addresses` have just resolved to `endpoints`.
  OtherReplicas(std::shared_ptr<Connection> home, const std::vector<Address>& addresses,
                const Endpoints& endpoints, const ClientOptions& options)
      : home_(std::move(home)),
        home_was_looked_up_(home_->address().find(endpoints.at(home_->address())) ==
                            std::string::npos),
        list_(home_->address(), addresses, endpoints, options) {}

  // Before a call: hands on the changes that the home, or another, has missed.
  absl::Status CatchUp(const CallOptions& options);

  // After a write or a delete. Says whether another replica had one of these tensors.
  absl::StatusOr<bool> Announce(std::span<const std::string> names, const CallOptions& options);

 private:
  using Peers = ReplicaList::Peers;

  // Asks each peer, and gives those that did not answer. It fails if they are over the `bearable`
  // share of the replicas, unless all have stopped.
  absl::StatusOr<Peers> Poll(
      absl::FunctionRef<const v1::SyncTensorsRequest&()> request,
      absl::FunctionRef<absl::Status(Connection&, const v1::SyncTensorsResponse&)> take,
      double bearable, std::string_view danger, const CallOptions& options);

  const std::shared_ptr<Connection> home_;
  const bool home_was_looked_up_;
  ReplicaList list_;
  std::atomic<Clock::time_point> lease_end_ = Clock::time_point::min();
};

}  // namespace opserve
