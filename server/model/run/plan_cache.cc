#include "server/model/run/plan_cache.h"

namespace opserve {

std::shared_ptr<PlanCache> PlanCache::Create(Allocator& budget) {
  std::shared_ptr<PlanCache> cache(new PlanCache(budget));
  budget.AddCache(cache);
  return cache;
}

std::shared_ptr<const void> PlanCache::FindAny(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  found->second->was_used = true;
  return found->second->item;
}

absl::StatusOr<std::shared_ptr<const void>> PlanCache::KeepAny(std::string key,
                                                               std::shared_ptr<const void> item,
                                                               size_t bytes) {
  bytes += sizeof(Entry) + key.size();
  absl::StatusOr<std::shared_ptr<void>> charge = budget_.Charge(bytes);
  if (!charge.ok()) return WithContext("the plan", charge.status());
  const void* const address = item.get();
  // The item is freed first, and then no longer counts.
  std::shared_ptr<const void> charged(
      std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<const void>>>(
          *std::move(charge), std::move(item)),
      address);

  Entries evicted;
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second->item;
  while (!entries_.empty() && bytes_ + bytes > kMostBytes) EvictOne(evicted);
  entries_.push_front({std::move(key), charged, bytes, /*was_used=*/true});
  by_key_.emplace(entries_.front().key, entries_.begin());
  bytes_ += bytes;
  return charged;
}

void PlanCache::EvictOne(Entries& evicted) {
  by_key_.erase(entries_.back().key);
  bytes_ -= entries_.back().bytes;
  evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
}

void PlanCache::Empty() {
  Entries evicted;
  const std::lock_guard lock(mutex_);
  while (!entries_.empty()) EvictOne(evicted);
}

void PlanCache::ReleaseIdle() {
  Entries evicted;
  const std::lock_guard lock(mutex_);
  while (!entries_.empty() && !entries_.back().was_used) EvictOne(evicted);
  for (Entry& entry : entries_) entry.was_used = false;
}

PlanCache::Usage PlanCache::usage() const {
  const std::lock_guard lock(mutex_);
  return {entries_.size(), reused_plans_};
}

}  // namespace opserve
