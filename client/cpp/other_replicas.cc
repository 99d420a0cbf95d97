#include "client/cpp/other_replicas.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_join.h"
#include "client/cpp/endpoints.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/methods.h"

namespace opserve {
namespace {

// For so long, a client of the first replica need not ask again; a writer who missed that waits.
constexpr std::chrono::milliseconds kLease(50);
// A replica that hangs must not hold up every call.
constexpr std::chrono::seconds kPatience(1);
constexpr std::chrono::seconds kShunnedFor(10);
// For the steps without which a call fails.
constexpr std::chrono::seconds kPatienceWithHome(30);

}  // namespace

OtherReplicas::OtherReplicas(std::string addresses,
                             std::span<const std::shared_ptr<Connection>> replicas, size_t home)
    : addresses_(std::move(addresses)),
      peers_(replicas.begin(), replicas.end()),
      home_(peers_[home]) {}

absl::Status OtherReplicas::CatchUp() {
  const Clock::time_point start = Clock::now();
  if (start < lease_end_.load()) return absl::OkStatus();
  std::vector<Peer*> missed;
  std::vector<std::pair<Peer*, v1::TensorChanges>> news;
  for (Peer& peer : peers_) {
    absl::StatusOr<v1::SyncTensorsResponse> answer = Sync(peer, {});
    if (!answer.ok()) {
      if (&peer != &home_) missed.push_back(&peer);
    } else if (!answer->changes().by_name().empty()) {
      news.emplace_back(&peer, std::move(*answer->mutable_changes()));
    }
  }
  if (2 * missed.size() > peers_.size()) {
    OPSERVE_RETURN_IF_ERROR(RequireStopped(missed, "may know of newer tensors"));
  }
  for (const auto& [source, changes] : news) {
    const bool reached_all = missed.empty() && Deliver(*source, changes).missed.empty();
    if (!reached_all && source != &home_) OPSERVE_RETURN_IF_ERROR(Witness(home_, changes));
  }
  if (&home_ == &peers_.front()) lease_end_ = start + kLease;
  return absl::OkStatus();
}

absl::StatusOr<bool> OtherReplicas::Announce(std::span<const std::string> names) {
  v1::SyncTensorsRequest request;
  request.mutable_remember()->mutable_names()->Add(names.begin(), names.end());
  OPSERVE_ASSIGN_OR_RETURN(const v1::SyncTensorsResponse answer, Sync(home_, request));
  auto [deleted_any, missed] = Deliver(home_, answer.changes());
  if (missed.empty()) return deleted_any;
  const bool missed_first = missed.front() == &peers_.front();
  for (Peer& peer : peers_) {
    if (&peer == &home_ || std::ranges::count(missed, &peer) > 0) continue;
    if (!Witness(peer, answer.changes()).ok()) missed.push_back(&peer);
  }
  if (2 * missed.size() >= peers_.size()) {
    OPSERVE_RETURN_IF_ERROR(RequireStopped(missed, "could later serve what this call changed"));
  }
  if (missed_first) std::this_thread::sleep_for(kLease);
  return deleted_any;
}

absl::StatusOr<v1::SyncTensorsResponse> OtherReplicas::Sync(Peer& peer,
                                                            const v1::SyncTensorsRequest& request) {
  if (peer.is_shunned()) return absl::UnavailableError("it hung lately");
  v1::SyncTensorsResponse response;
  const bool is_home = &peer == &home_;
  const bool is_vital = is_home && (request.has_remember() || request.has_witness());
  const absl::Status status =
      peer.connection
          ->CallUnary(methods::kSyncTensors, MessageWriter(request),
                      {.timeout = is_vital ? kPatienceWithHome : kPatience}, response)
          .status();
  if (absl::IsDeadlineExceeded(status) && !is_home) peer.shunned_until = Clock::now() + kShunnedFor;
  OPSERVE_RETURN_IF_ERROR(status);
  return response;
}

absl::Status OtherReplicas::Witness(Peer& peer, const v1::TensorChanges& changes) {
  v1::SyncTensorsRequest request;
  *request.mutable_witness() = changes;
  return Sync(peer, request).status();
}

OtherReplicas::Delivery OtherReplicas::Deliver(Peer& source, const v1::TensorChanges& changes) {
  Delivery delivery;
  v1::SyncTensorsRequest request;
  *request.mutable_apply() = changes;
  for (Peer& peer : peers_) {
    if (&peer == &source) continue;
    const auto answer = Sync(peer, request);
    if (!answer.ok()) delivery.missed.push_back(&peer);
    delivery.deleted_any |= answer.ok() && answer->deleted_any();
  }
  *request.mutable_forget() = changes;
  if (delivery.missed.empty()) Sync(source, request).IgnoreError();
  return delivery;
}

// A replica that has stopped holds no tensor, so it is no danger.
absl::Status OtherReplicas::RequireStopped(std::span<Peer* const> missed, std::string_view danger) {
  std::vector<std::string> silent;
  for (const Peer* const peer : missed) {
    const std::string& address = peer->connection->address();
    if (peer->is_shunned() || !NothingListensAt(address, kPatience)) silent.push_back(address);
  }
  if (silent.empty()) return absl::OkStatus();
  OPSERVE_ASSIGN_OR_RETURN(const Endpoints listed, EndpointsOf(addresses_));
  if (listed.contains(home_.connection->address())) {
    std::erase_if(silent, [&](const std::string& address) { return !listed.contains(address); });
  }
  if (silent.empty()) return absl::OkStatus();
  for (Peer* const peer : missed) peer->shunned_until = Clock::time_point::min();
  return absl::UnavailableError(
      Cat("no answer from ", absl::StrJoin(silent, ", "), ", which ", danger,
          "; resident tensors need more than half of the replicas, or all that still run"));
}

}  // namespace opserve
