#pragma once

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "client/cpp/connection.h"
#include "client/cpp/endpoints.h"

namespace opserve {

absl::StatusOr<std::shared_ptr<Connection>> OpenReplica(const Endpoints::value_type& endpoint,
                                                        ClientOptions options);

// A wait within a call must leave time for the rest of it.
inline std::chrono::milliseconds AtMostAQuarter(std::chrono::milliseconds wait,
                                                const CallOptions& options) {
  return options.timeout ? std::min(wait, *options.timeout / 4 + std::chrono::milliseconds(1))
                         : wait;
}

// What a client's addresses stand for, as of about a second ago, seen from the replica that holds
// its resident tensors: its home. Thread-safe.
class ReplicaList {
 public:
  struct Peer {
    std::shared_ptr<Connection> connection;
    std::atomic<Clock::time_point> shunned_until = Clock::time_point::min();
  };
  using Peers = std::map<std::string, std::shared_ptr<Peer>>;

  struct Listing {
    Endpoints endpoints;
    Peers peers;  // All but the home.
  };

  // `addresses` have just resolved to `endpoints`.
  ReplicaList(std::string home, std::vector<Address> addresses, Endpoints endpoints,
              ClientOptions options);

  // An answer from DNS that is slow serves a later call.
  absl::StatusOr<std::shared_ptr<const Listing>> Current(const CallOptions& options);

 private:
  // REQUIRES: `mutex_`.
  absl::Status Adopt(const Endpoints& endpoints);

  const std::string home_;
  const std::vector<Address> addresses_;
  ClientOptions peer_options_;
  std::mutex mutex_;
  std::shared_ptr<const Listing> listing_ = std::make_shared<Listing>();
  std::shared_future<Endpoints> lookup_;  // Not yet adopted.
  Clock::time_point next_lookup_;
};

}  // namespace opserve
