#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "client/cpp/connection.h"
#include "client/cpp/endpoints.h"
#include "opserve/v1/op_service.pb.h"

namespace opserve {

// Carries news of writes between the replica that holds a client's resident tensors, its home, and
// the others, so that none serves what was replaced or deleted elsewhere. Thread-safe.
// docs/architecture.md has the protocol, which the Python client follows too.
class OtherReplicas {
 public:
  explicit OtherReplicas(std::shared_ptr<Connection> home) : home_(std::move(home)) {}

  // REQUIRES: in the order in which clients choose among them, and before any other call.
  void Add(const Endpoints::value_type& endpoint, std::shared_ptr<Connection> connection);

  // Before a call: hands on the changes that the home, or another, has missed.
  absl::Status CatchUp(const CallOptions& options);

  // After a write or a delete. Says whether another replica had one of these tensors.
  absl::StatusOr<bool> Announce(std::span<const std::string> names, const CallOptions& options);

 private:
  struct Peer {
    Peer(Endpoints::value_type where, std::shared_ptr<Connection> opened)
        : endpoint(std::move(where)), connection(std::move(opened)) {}

    bool is_shunned() const { return Clock::now() < shunned_until.load(); }
    bool HasStopped() const;

    const Endpoints::value_type endpoint;
    const std::shared_ptr<Connection> connection;
    std::atomic<Clock::time_point> shunned_until = Clock::time_point::min();
  };

  // Asks each peer, and gives those that did not answer. It fails if they are more than `bearable`,
  // unless all have stopped.
  absl::StatusOr<std::vector<Peer*>> Poll(
      absl::FunctionRef<const v1::SyncTensorsRequest&()> request,
      absl::FunctionRef<absl::Status(Connection&, const v1::SyncTensorsResponse&)> take,
      size_t bearable, std::string_view danger);

  bool home_is_first() const { return home_->address() < peers_.front().endpoint.first; }

  const std::shared_ptr<Connection> home_;
  std::deque<Peer> peers_;
  std::atomic<Clock::time_point> lease_end_ = Clock::time_point::min();
};

}  // namespace opserve
