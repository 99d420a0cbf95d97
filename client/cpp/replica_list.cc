#include "client/cpp/replica_list.h"

#include <algorithm>
#include <utility>

#include "core/status.h"

namespace opserve {
namespace {

constexpr std::chrono::seconds kBetweenLookups(1);
constexpr std::chrono::milliseconds kLongestWaitForLookup(200);

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> OpenReplica(const Endpoints::value_type& endpoint,
                                                        ClientOptions options) {
  if (options.tls && options.tls->server_name.empty()) options.tls->server_name = endpoint.second;
  auto connection = std::make_shared<Connection>(endpoint.first, options);
  OPSERVE_RETURN_IF_ERROR(connection->Open(Purpose::kResidentTensors));
  return connection;
}

ReplicaList::ReplicaList(std::string home, std::vector<Address> addresses, Endpoints endpoints,
                         ClientOptions options)
    : home_(std::move(home)), addresses_(std::move(addresses)), peer_options_(std::move(options)) {
  peer_options_.retries = 0;
  std::promise<Endpoints> done;
  done.set_value(std::move(endpoints));
  lookup_ = done.get_future();
  next_lookup_ = Clock::now() + kBetweenLookups;
}

absl::StatusOr<std::shared_ptr<const ReplicaList::Listing>> ReplicaList::Current(
    const CallOptions& options) {
  std::unique_lock lock(mutex_);
  const auto adopt_if_ready = [&] {
    const bool is_ready =
        lookup_.valid() && lookup_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    return is_ready ? Adopt(std::exchange(lookup_, {}).get()) : absl::OkStatus();
  };
  OPSERVE_RETURN_IF_ERROR(adopt_if_ready());
  if (lookup_.valid() || Clock::now() < next_lookup_) return listing_;

  const std::shared_future<Endpoints> lookup = lookup_ =
      LookUpAgain(addresses_, listing_->endpoints);
  next_lookup_ = Clock::now() + kBetweenLookups;
  lock.unlock();
  lookup.wait_for(AtMostAQuarter(kLongestWaitForLookup, options));
  lock.lock();
  OPSERVE_RETURN_IF_ERROR(adopt_if_ready());
  return listing_;
}

absl::Status ReplicaList::Adopt(const Endpoints& endpoints) {
  Listing now = {OncePerServer(endpoints, home_), {}};
  for (const auto& endpoint : now.endpoints) {
    if (const auto known = listing_->peers.find(endpoint.first); known != listing_->peers.end()) {
      now.peers.insert(*known);
    } else if (endpoint.first != home_) {
      const auto peer = now.peers[endpoint.first] = std::make_shared<Peer>();
      OPSERVE_ASSIGN_OR_RETURN(peer->connection, OpenReplica(endpoint, peer_options_));
    }
  }
  listing_ = std::make_shared<Listing>(std::move(now));
  return absl::OkStatus();
}

}  // namespace opserve
