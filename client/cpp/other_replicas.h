#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/cpp/connection.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

// Carries news of writes between the replica that holds a client's resident tensors, its home, and
// the others, so that none serves what was replaced or deleted elsewhere. Thread-safe.
// docs/architecture.md has the protocol, which the Python client follows too.
class OtherReplicas {
 public:
  // `replicas` are those of `addresses`, in the order in which clients choose among them.
  OtherReplicas(std::string addresses, std::span<const std::shared_ptr<Connection>> replicas,
                size_t home);

  // Before a call: hands on the changes that some replica was out of reach for.
  absl::Status CatchUp();

  // After a write or a delete. Says whether another replica had one of these tensors.
  absl::StatusOr<bool> Announce(std::span<const std::string> names);

 private:
  struct Peer {
    explicit Peer(std::shared_ptr<Connection> opened) : connection(std::move(opened)) {}

    bool is_shunned() const { return Clock::now() < shunned_until.load(); }

    const std::shared_ptr<Connection> connection;
    std::atomic<Clock::time_point> shunned_until = Clock::time_point::min();
  };

  struct Delivery {
    bool deleted_any = false;
    std::vector<Peer*> missed;
  };

  absl::StatusOr<v1::SyncTensorsResponse> Sync(Peer& peer, const v1::SyncTensorsRequest& request);
  absl::Status Witness(Peer& peer, const v1::TensorChanges& changes);
  Delivery Deliver(Peer& source, const v1::TensorChanges& changes);
  absl::Status RequireStopped(std::span<Peer* const> missed, std::string_view danger);

  const std::string addresses_;
  std::deque<Peer> peers_;
  Peer& home_;
  std::atomic<Clock::time_point> lease_end_ = Clock::time_point::min();
};

}  // namespace opserve
