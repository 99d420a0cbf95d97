#include "client/cpp/other_replicas.h"

#include <algorithm>
#include <map>
#include <thread>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text/text.h"
#include "protos/methods.h"

namespace opserve {
namespace {

// For so long, a client of the first replica need not ask again; a writer who missed that waits.
constexpr std::chrono::milliseconds kLease(50);
// A replica that hangs must not hold up every read.
constexpr std::chrono::seconds kPatience(1);
constexpr std::chrono::seconds kShunnedFor(10);
// A channel takes up to two seconds to notice that its replica is back.
constexpr std::chrono::milliseconds kTimeToReconnect(3000);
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

absl::Status OtherReplicas::CatchUp(const CallOptions& options) {
  const Clock::time_point start = Clock::now();
  OPSERVE_ASSIGN_OR_RETURN(const auto listed, list_.Current(options));
  if (listed->peers.empty() || start < lease_end_.load()) return absl::OkStatus();
  // New clients would no longer tell it of their writes.
  if (!listed->endpoints.contains(home_->address())) {
    return absl::UnavailableError(Cat(home_->address(), " has left its name; pin another replica"));
  }
  OPSERVE_ASSIGN_OR_RETURN(const v1::SyncTensorsResponse so_far, Sync(*home_, {}, options));
  v1::SyncTensorsRequest request;
  *request.mutable_after() = so_far.heard();
  const auto exchange = [&](Connection& peer, const v1::SyncTensorsResponse& answer) {
    absl::Status status = HandOn(answer.changes(), *home_, options);
    if (HasHeard(answer.heard(), so_far.changes().ends())) return status;
    v1::SyncTensorsRequest missed;
    *missed.mutable_after() = answer.heard();
    if (const auto rest = Sync(*home_, missed, options); rest.ok()) {
      HandOn(rest->changes(), peer, {.timeout = AtMostAQuarter(kPatience, options)}).IgnoreError();
    }
    return status;
  };
  OPSERVE_RETURN_IF_ERROR(Poll([&]() -> const auto& { return request; }, exchange, 0.5,
                               "may know of newer tensors; a read needs half of the replicas",
                               options)
                              .status());
  if (listed->endpoints.begin()->first == home_->address()) lease_end_ = start + kLease;
  return absl::OkStatus();
}

absl::StatusOr<bool> OtherReplicas::Announce(std::span<const std::string> names,
                                             const CallOptions& options) {
  OPSERVE_ASSIGN_OR_RETURN(const auto listed, list_.Current(options));
  // A name may stand for more replicas later, which then need the log.
  if (listed->peers.empty() && !home_was_looked_up_) return false;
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
  const std::string danger = Cat("could later serve what this call has changed at ",
                                 home_->address(), "; a write needs every replica that still runs");
  OPSERVE_ASSIGN_OR_RETURN(const Peers missed, Poll(aged, note, 0, danger, options));
  if (!listed->endpoints.empty() && missed.contains(listed->endpoints.begin()->first))
    std::this_thread::sleep_for(kLease);
  return deleted_any;
}

absl::StatusOr<OtherReplicas::Peers> OtherReplicas::Poll(
    absl::FunctionRef<const v1::SyncTensorsRequest&()> request,
    absl::FunctionRef<absl::Status(Connection&, const v1::SyncTensorsResponse&)> take,
    double bearable, std::string_view danger, const CallOptions& options) {
  const std::chrono::milliseconds patience = AtMostAQuarter(kPatience, options);
  const Clock::time_point last_try =
      Clock::now() + 2 * AtMostAQuarter(kTimeToReconnect / 2, options);
  std::map<std::string, absl::Status> outcomes;
  size_t answers = 0;
  OPSERVE_ASSIGN_OR_RETURN(auto listed, list_.Current(options));
  Peers to_ask = listed->peers;
  std::erase_if(to_ask,
                [](const auto& each) { return Clock::now() < each.second->shunned_until.load(); });
  while (true) {
    for (const auto& [address, peer] : to_ask) {
      const auto answer = Sync(*peer->connection, request(), {.timeout = patience});
      outcomes[address] = answer.status();
      peer->shunned_until = absl::IsDeadlineExceeded(answer.status()) ? Clock::now() + kShunnedFor
                                                                      : Clock::time_point::min();
      if (!answer.ok()) continue;
      OPSERVE_RETURN_IF_ERROR(take(*peer->connection, *answer));
      ++answers;
    }
    OPSERVE_ASSIGN_OR_RETURN(listed, list_.Current(options));
    Peers missing = listed->peers;
    std::erase_if(missing, [&](const auto& each) {
      return outcomes.try_emplace(each.first, absl::UnavailableError("it hung")).first->second.ok();
    });
    const auto replicas = static_cast<double>(missing.size() + answers + 1);
    if (static_cast<double>(missing.size()) <= bearable * replicas) return missing;

    to_ask = missing;
    std::erase_if(to_ask, [&](const auto& each) { return NothingListensAt(each.first, patience); });
    if (to_ask.empty()) return missing;
    if (Clock::now() > last_try) {
      const auto address_of = [](std::string* text, const auto& each) { *text += each.first; };
      return absl::UnavailableError(Cat("no answer from ", absl::StrJoin(to_ask, ", ", address_of),
                                        ", which ", danger, " (",
                                        outcomes[to_ask.begin()->first].message(), ")"));
    }
    std::this_thread::sleep_for(kBetweenPolls);
  }
}

}  // namespace opserve
