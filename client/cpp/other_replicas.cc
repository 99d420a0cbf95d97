#include "client/cpp/other_replicas.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_join.h"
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
// A channel takes up to two seconds to notice that its replica is back.
constexpr std::chrono::seconds kTimeToReconnect(3);
constexpr std::chrono::milliseconds kBetweenPolls(100);

absl::StatusOr<v1::SyncTensorsResponse> Sync(Connection& replica,
                                             const v1::SyncTensorsRequest& request,
                                             const CallOptions& options) {
  v1::SyncTensorsResponse response;
  OPSERVE_RETURN_IF_ERROR(
      replica.CallUnary(methods::kSyncTensors, MessageWriter(request), options, response).status());
  return response;
}

absl::Status HandOn(const v1::TensorChanges& changes, Connection& to, const CallOptions& options) {
  if (changes.by_name().empty()) return absl::OkStatus();
  v1::SyncTensorsRequest request;
  *request.mutable_witness() = changes;
  return Sync(to, request, options).status();
}

bool HasHeard(const v1::LogPositions& heard, const v1::LogPositions& ends) {
  return std::all_of(ends.by_server().begin(), ends.by_server().end(), [&](const auto& end) {
    const auto found = heard.by_server().find(end.first);
    return (found == heard.by_server().end() ? 0 : found->second) >= end.second;
  });
}

}  // namespace

void OtherReplicas::Add(const Endpoints::value_type& endpoint,
                        std::shared_ptr<Connection> connection) {
  peers_.emplace_back(endpoint, std::move(connection));
}

absl::Status OtherReplicas::CatchUp(const CallOptions& options) {
  const Clock::time_point start = Clock::now();
  if (start < lease_end_.load()) return absl::OkStatus();
  OPSERVE_ASSIGN_OR_RETURN(const v1::SyncTensorsResponse so_far, Sync(*home_, {}, options));
  v1::SyncTensorsRequest request;
  *request.mutable_after() = so_far.heard();
  const auto exchange = [&](Connection& peer, const v1::SyncTensorsResponse& answer) {
    absl::Status status = HandOn(answer.changes(), *home_, options);
    if (HasHeard(answer.heard(), so_far.changes().ends())) return status;
    v1::SyncTensorsRequest missed;
    *missed.mutable_after() = answer.heard();
    if (const auto rest = Sync(*home_, missed, options); rest.ok()) {
      HandOn(rest->changes(), peer, {.timeout = kPatience}).IgnoreError();
    }
    return status;
  };
  OPSERVE_RETURN_IF_ERROR(Poll([&]() -> const auto& { return request; }, exchange,
                               (peers_.size() + 1) / 2, "may know of newer tensors")
                              .status());
  if (home_is_first()) lease_end_ = start + kLease;
  return absl::OkStatus();
}

absl::StatusOr<bool> OtherReplicas::Announce(std::span<const std::string> names,
                                             const CallOptions& options) {
  v1::SyncTensorsRequest request;
  request.mutable_remember()->mutable_names()->Add(names.begin(), names.end());
  OPSERVE_ASSIGN_OR_RETURN(const v1::SyncTensorsResponse logged, Sync(*home_, request, options));
  const Clock::time_point received = Clock::now();
  *request.mutable_witness() = logged.changes();
  const auto aged = [&]() -> const auto& {
    request.mutable_witness()->set_waited_us((Clock::now() - received) /
                                             std::chrono::microseconds(1));
    return request;
  };
  bool deleted_any = false;
  const auto note = [&](Connection& /*peer*/, const v1::SyncTensorsResponse& answer) {
    deleted_any |= answer.deleted_any();
    return absl::OkStatus();
  };
  OPSERVE_ASSIGN_OR_RETURN(
      const std::vector<Peer*> missed,
      Poll(aged, note, peers_.size() / 2, "could later serve what this call has changed"));
  if (!home_is_first() && std::ranges::count(missed, &peers_.front()) > 0) {
    std::this_thread::sleep_for(kLease);
  }
  return deleted_any;
}

bool OtherReplicas::Peer::HasStopped() const {
  return (!is_shunned() && NothingListensAt(endpoint.first, kPatience)) || HasLeftItsName(endpoint);
}

absl::StatusOr<std::vector<OtherReplicas::Peer*>> OtherReplicas::Poll(
    absl::FunctionRef<const v1::SyncTensorsRequest&()> request,
    absl::FunctionRef<absl::Status(Connection&, const v1::SyncTensorsResponse&)> take,
    size_t bearable, std::string_view danger) {
  const Clock::time_point last_try = Clock::now() + kTimeToReconnect;
  std::vector<Peer*> missed;
  missed.reserve(peers_.size());
  for (Peer& peer : peers_) missed.push_back(&peer);
  while (true) {
    for (Peer* const peer : std::exchange(missed, {})) {
      auto answer = peer->is_shunned() ? absl::UnavailableError("it hung lately")
                                       : Sync(*peer->connection, request(), {.timeout = kPatience});
      if (absl::IsDeadlineExceeded(answer.status()))
        peer->shunned_until = Clock::now() + kShunnedFor;
      if (answer.ok()) {
        OPSERVE_RETURN_IF_ERROR(take(*peer->connection, *answer));
      } else {
        missed.push_back(peer);
      }
    }
    if (missed.size() <= bearable) return missed;

    std::vector<std::string> silent;
    bool may_connect = false;
    for (const Peer* const peer : missed) {
      if (peer->HasStopped()) continue;
      silent.push_back(peer->endpoint.first);
      may_connect |= !peer->is_shunned();
    }
    if (silent.empty()) return missed;
    if (!may_connect || Clock::now() > last_try) {
      for (Peer* const peer : missed) peer->shunned_until = Clock::time_point::min();
      return absl::UnavailableError(
          Cat("no answer from ", absl::StrJoin(silent, ", "), ", which ", danger,
              "; resident tensors need more than half of the replicas, or all that still run"));
    }
    std::this_thread::sleep_for(kBetweenPolls);
  }
}

}  // namespace opserve
