#include "server/service/update_turns.h"

#include <algorithm>

#include "core/status.h"

namespace opserve {
namespace {

bool Overlap(const UpdateTurns::Names& few, const UpdateTurns::Names& others) {
  return std::ranges::any_of(few, [&](const std::string& name) { return others.contains(name); });
}

}  // namespace

void UpdateTurns::Await(Names names, const Cancellation& cancellation, Start start) {
  std::unique_lock lock(mutex_);
  const auto is_before = [&](const Waiter& waiter) { return Overlap(names, waiter.names); };
  absl::StatusOr<Turn> turn;
  if (!Overlap(names, taken_) && std::ranges::none_of(waiting_, is_before)) {
    turn = Take(std::move(names));
  } else if (waiting_.size() >= most_waiting_) {
    turn = ResourceExhausted("the server is overloaded: ", most_waiting_,
                             " calls already wait to update a resident tensor; try again later");
  } else {
    return waiting_.push_back({std::move(names), &cancellation, std::move(start)});
  }
  lock.unlock();
  start(std::move(turn));
}

UpdateTurns::Turn UpdateTurns::Take(Names names) {
  taken_.insert(names.begin(), names.end());
  const auto release = [this, names = std::move(names)](void* /*nothing*/) {
    {
      const std::lock_guard lock(mutex_);
      for (const std::string& name : names) taken_.erase(name);
    }
    Advance();
  };
  return {nullptr, release};
}

void UpdateTurns::Advance() {
  const std::lock_guard lock(mutex_);
  Names claimed;  // By earlier calls that still wait.
  waiting_.remove_if([&](Waiter& waiter) {
    const absl::Status status = waiter.cancellation->Check();
    if (status.ok() && (Overlap(waiter.names, taken_) || Overlap(waiter.names, claimed))) {
      claimed.insert(waiter.names.begin(), waiter.names.end());
      return false;
    }
    absl::StatusOr<Turn> turn =
        status.ok() ? absl::StatusOr<Turn>(Take(std::move(waiter.names))) : status;
    pool_.Post(0, [start = std::move(waiter.start), turn = std::move(turn)]() mutable {
      start(std::move(turn));
    });
    return true;
  });
}

}  // namespace opserve
