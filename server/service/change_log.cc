#include "server/service/change_log.h"

#include <random>

namespace opserve {
namespace {

// The whole log must fit the 4 MiB that a stock client takes.
constexpr size_t kMostBytes = size_t{3} << 20;

size_t BytesOf(const std::string& name) { return name.size() + 48; }

// A change seems a little younger each time that it is handed on, so times are the last resort.
bool IsNewer(const TensorChange& a, const TensorChange& b) {
  return a.server_id == b.server_id ? a.sequence > b.sequence : a.time > b.time;
}

uint64_t RandomId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

}  // namespace

ChangeLog::ChangeLog() : server_id_(RandomId()) {}

TensorChanges ChangeLog::Remember(std::span<const std::string> names) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  TensorChanges changes;
  for (const std::string& name : names) Add(name, changes[name] = {server_id_, ++sequence_, now});
  return changes;
}

void ChangeLog::Witness(const TensorChanges& changes) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, change] : changes) {
    const auto known = by_name_.find(name);
    if (known == by_name_.end() || IsNewer(change, known->second->second)) Add(name, change);
  }
}

TensorChanges ChangeLog::List() const {
  const std::lock_guard lock(mutex_);
  return {oldest_first_.begin(), oldest_first_.end()};
}

void ChangeLog::Forget(const TensorChanges& changes) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, change] : changes) {
    const auto known = by_name_.find(name);
    if (known != by_name_.end() && !IsNewer(known->second->second, change)) Erase(name);
  }
}

void ChangeLog::Add(const std::string& name, const TensorChange& change) {
  Erase(name);
  by_name_[name] = oldest_first_.emplace(oldest_first_.end(), name, change);
  bytes_ += BytesOf(name);
  while (bytes_ > kMostBytes) Erase(oldest_first_.front().first);
}

void ChangeLog::Erase(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) return;
  bytes_ -= BytesOf(entry.key());
  oldest_first_.erase(entry.mapped());
}

}  // namespace opserve
