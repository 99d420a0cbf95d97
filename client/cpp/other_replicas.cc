#include "client/cpp/other_replicas.h"

#include <thread>

#include "protos/methods.h"

namespace opserve {
namespace {

// For so long, a client of the first replica need not ask again; a writer who missed that waits.
constexpr std::chrono::milliseconds kLease(50);
// A replica that hangs must not hold up every call.
constexpr std::chrono::seconds kPatience(1);
constexpr std::chrono::seconds kShunnedFor(10);

}  // namespace

OtherReplicas::OtherReplicas(std::span<const std::shared_ptr<Connection>> replicas, size_t home)
    : peers_(replicas.begin(), replicas.end()), home_(home) {}

std::optional<v1::SyncTensorsResponse> OtherReplicas::Peer::Sync(
    const v1::SyncTensorsRequest& request) {
  if (Clock::now() < shunned_until.load()) return std::nullopt;
  v1::SyncTensorsResponse response;
  const absl::Status status = connection
                                  ->CallUnary(methods::kSyncTensors, MessageWriter(request),
                                              {.timeout = kPatience}, response)
                                  .status();
  if (absl::IsDeadlineExceeded(status)) shunned_until = Clock::now() + kShunnedFor;
  if (!status.ok()) return std::nullopt;
  return response;
}

OtherReplicas::Delivery OtherReplicas::Deliver(Peer& source, const v1::TensorChanges& changes) {
  Delivery delivery;
  if (changes.ages_us().empty()) return delivery;
  v1::SyncTensorsRequest request;
  *request.mutable_apply() = changes;
  bool reached_all = true;
  for (Peer& peer : peers_) {
    if (&peer == &source) continue;
    const auto answer = peer.Sync(request);
    reached_all &= answer.has_value();
    delivery.deleted_any |= answer && answer->deleted_any();
    delivery.missed_first |= !answer && &peer == &peers_.front();
  }
  *request.mutable_forget() = changes;
  if (reached_all) source.Sync(request);
  return delivery;
}

void OtherReplicas::CatchUp() {
  const Clock::time_point start = Clock::now();
  if (start < lease_end_.load()) return;
  const auto hand_on = [this](Peer& source) {
    const auto answer = source.Sync({});
    if (answer) Deliver(source, answer->changes());
    return answer.has_value();
  };
  bool reached_any = false;
  for (size_t i = 0; i < peers_.size(); ++i) reached_any |= i != home_ && hand_on(peers_[i]);
  if (reached_any) hand_on(peers_[home_]);
  if (home_ == 0) lease_end_ = start + kLease;
}

bool OtherReplicas::Announce(std::span<const std::string> names) {
  v1::SyncTensorsRequest request;
  request.mutable_remember()->mutable_names()->Add(names.begin(), names.end());
  Peer& home = peers_[home_];
  home.shunned_until = Clock::time_point::min();  // It has just answered.
  const auto answer = home.Sync(request);
  if (!answer) return false;
  const Delivery delivery = Deliver(home, answer->changes());
  if (delivery.missed_first) std::this_thread::sleep_for(kLease);
  return delivery.deleted_any;
}

}  // namespace opserve
