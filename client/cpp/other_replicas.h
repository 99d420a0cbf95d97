#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "client/cpp/connection.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

// Carries news of writes between the replica that holds a client's resident tensors, its home, and
// the others, so that none serves what was replaced or deleted elsewhere. Thread-safe.
// docs/architecture.md has the protocol, which the Python client follows too.
class OtherReplicas {
 public:
  // `replicas` are in the order in which clients choose among them.
  OtherReplicas(std::span<const std::shared_ptr<Connection>> replicas, size_t home);

  // Before a call: hands on the changes that some replica was out of reach for.
  void CatchUp();

  // After a write or a delete. Says whether another replica had one of these tensors.
  bool Announce(std::span<const std::string> names);

 private:
  struct Peer {
    explicit Peer(std::shared_ptr<Connection> opened) : connection(std::move(opened)) {}

    std::optional<v1::SyncTensorsResponse> Sync(const v1::SyncTensorsRequest& request);

    const std::shared_ptr<Connection> connection;
    std::atomic<Clock::time_point> shunned_until = Clock::time_point::min();
  };

  struct Delivery {
    bool deleted_any = false;
    bool missed_first = false;
  };

  Delivery Deliver(Peer& source, const v1::TensorChanges& changes);

  std::deque<Peer> peers_;
  const size_t home_;
  std::atomic<Clock::time_point> lease_end_ = Clock::time_point::min();
};

}  // namespace opserve
