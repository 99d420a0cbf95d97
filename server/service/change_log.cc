#include "server/service/change_log.h"

#include <random>

namespace opserve {
namespace {

// The whole log must fit the 4 MiB that a stock client takes.
constexpr size_t kMostBytes = size_t{3} << 20;
constexpr size_t kMostServers = 256;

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
  for (const std::string& name : names) Add(name, changes[name] = {server_id_, end_ + 1, now});
  return changes;
}

TensorChanges ChangeLog::Witness(const TensorChanges& changes) {
  TensorChanges news;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, change] : changes) {
    if (change.server_id == server_id_) continue;
    const auto known = by_name_.find(name);
    if (known == by_name_.end() || IsNewer(change, known->second->change)) {
      Add(name, news[name] = change);
    }
  }
  return news;
}

ChangeLog::Rest ChangeLog::After(const LogPositions& heard) const {
  const auto own = heard.find(server_id_);
  const uint64_t begin = own == heard.end() ? 0 : own->second;
  const std::lock_guard lock(mutex_);
  Rest rest = {.changes = {}, .ends = {{server_id_, end_}}};
  for (auto entry = oldest_first_.rbegin();
       entry != oldest_first_.rend() && entry->position > begin; ++entry) {
    rest.changes[entry->name] = entry->change;
  }
  return rest;
}

LogPositions ChangeLog::heard() const {
  const std::lock_guard lock(mutex_);
  return heard_;
}

void ChangeLog::NoteHeard(const LogPositions& ends) {
  const std::lock_guard lock(mutex_);
  for (const auto& [server, end] : ends) {
    // Most are long gone, and to hear a log again does no harm.
    if (heard_.size() == kMostServers && !heard_.contains(server)) heard_.clear();
    heard_[server] = std::max(heard_[server], end);
  }
}

void ChangeLog::Add(const std::string& name, const TensorChange& change) {
  Erase(name);
  by_name_[name] = oldest_first_.insert(oldest_first_.end(), {name, change, ++end_});
  bytes_ += BytesOf(name);
  while (bytes_ > kMostBytes) Erase(oldest_first_.front().name);
}

void ChangeLog::Erase(const std::string& name) {
  const auto entry = by_name_.extract(name);
  if (!entry) return;
  bytes_ -= BytesOf(entry.key());
  oldest_first_.erase(entry.mapped());
}

}  // namespace opserve
