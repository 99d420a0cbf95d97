#include "server/service/change_log.h"

#include <random>

namespace opserve {
namespace {

// The whole log must fit the 4 MiB that a stock client takes.
constexpr size_t kMostBytes = size_t{3} << 20;

size_t BytesOf(const std::string& name) { return name.size() + 24; }

uint64_t RandomId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

}  // namespace

ChangeLog::ChangeLog() : server_id_(RandomId()) {}

TensorChanges ChangeLog::Remember(std::span<const std::string> names) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  TensorChanges changes = {server_id_, ++sequence_};
  for (const std::string& name : names) {
    Erase(name);
    by_name_[name] = oldest_first_.insert(oldest_first_.end(), {name, now, sequence_});
    bytes_ += BytesOf(name);
    changes.times[name] = now;
    while (bytes_ > kMostBytes) Erase(oldest_first_.front().name);
  }
  return changes;
}

TensorChanges ChangeLog::List() const {
  const std::lock_guard lock(mutex_);
  TensorChanges changes = {server_id_, sequence_};
  for (const Change& change : oldest_first_) changes.times[change.name] = change.time;
  return changes;
}

void ChangeLog::Forget(const TensorChanges& changes) {
  const bool are_own = changes.server_id == server_id_;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, time] : changes.times) {
    const auto found = by_name_.find(name);
    if (found == by_name_.end()) continue;
    const Change& change = *found->second;
    if (are_own ? change.sequence <= changes.sequence : change.time < time) Erase(name);
  }
}

void ChangeLog::Erase(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) return;
  bytes_ -= BytesOf(entry.key());
  oldest_first_.erase(entry.mapped());
}

}  // namespace opserve
