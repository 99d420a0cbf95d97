#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/connection.h"
#include "client/cpp/endpoints.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

absl::StatusOr<std::shared_ptr<Connection>> OpenReplica(const Endpoints::value_type& endpoint,
                                                        ClientOptions options);

// Carries news of writes between the replica that holds a client's resident tensors, its home, and
// the others, so that none serves what was replaced or deleted elsewhere. Thread-safe.
// docs/architecture.md has the protocol, which the Python client follows too.
class OtherReplicas {
 public:
  OtherReplicas(std::shared_ptr<Connection> home, std::vector<Address> addresses,
                ClientOptions options);

  // These are what the addresses have just resolved to.
  absl::Status List(const Endpoints& endpoints);

  // Before a call: hands on the changes that the home, or another, has missed.
  absl::Status CatchUp(const CallOptions& options);

  // After a write or a delete. Says whether another replica had one of these tensors.
  absl::StatusOr<bool> Announce(std::span<const std::string> names, const CallOptions& options);

 private:
  struct Peer {
    explicit Peer(std::shared_ptr<Connection> opened) : connection(std::move(opened)) {}

    const std::shared_ptr<Connection> connection;
    std::atomic<Clock::time_point> shunned_until = Clock::time_point::min();
  };
  using Peers = std::map<std::string, std::shared_ptr<Peer>>;

  struct Listing {
    Endpoints endpoints;
    Peers peers;
    Clock::time_point time;
  };

  std::shared_ptr<const Listing> listing() const;
  absl::Status LookUp() { return List(EndpointsNow(addresses_, listing()->endpoints)); }

  // Asks each peer, and gives those that did not answer. It fails if they are over the `bearable`
  // share of the replicas, unless all have stopped.
  absl::StatusOr<Peers> Poll(
      absl::FunctionRef<const v1::SyncTensorsRequest&()> request,
      absl::FunctionRef<absl::Status(Connection&, const v1::SyncTensorsResponse&)> take,
      double bearable, std::string_view danger, const CallOptions& options);

  const std::shared_ptr<Connection> home_;
  const std::vector<Address> addresses_;
  ClientOptions peer_options_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Listing> listing_ = std::make_shared<Listing>();
  std::atomic<Clock::time_point> lease_end_ = Clock::time_point::min();
};

}  // namespace opserve
