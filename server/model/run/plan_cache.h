#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/buffer.h"
#include "core/status.h"

namespace opserve {

// What was made for earlier calls and can be made again: plans above all, and the programs of
// requests' graphs and of postponed nodes. Each counts in the budget for as long as it lives, and
// the cache is emptied before a call is refused. Thread-safe.
class PlanCache final : public Allocator::Cache {
 public:
  static constexpr size_t kMostBytes = size_t{256} << 20;

  struct Usage {
    size_t entries = 0;
    size_t reused_plans = 0;  // Calls that found all of theirs.
  };

  static std::shared_ptr<PlanCache> Create(Allocator& budget);

  // Null if there is none. REQUIRES: keys of different types differ.
  template <typename T>
  std::shared_ptr<const T> Find(const std::string& key) {
    return std::static_pointer_cast<const T>(FindAny(key));
  }

  // Fails if the budget has no room for `bytes`.
  template <typename T>
  absl::StatusOr<std::shared_ptr<const T>> Keep(std::string key, std::shared_ptr<const T> item,
                                                size_t bytes) {
    OPSERVE_ASSIGN_OR_RETURN(const std::shared_ptr<const void> kept,
                             KeepAny(std::move(key), std::move(item), bytes));
    return std::static_pointer_cast<const T>(kept);
  }

  void CountReuse() { ++reused_plans_; }
  Usage usage() const;

  void Empty() override;
  void ReleaseIdle() override;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const void> item;
    size_t bytes;
    bool was_used;  // Since the last ReleaseIdle.
  };
  using Entries = std::list<Entry>;

  explicit PlanCache(Allocator& budget) : budget_(budget) {}

  std::shared_ptr<const void> FindAny(const std::string& key);
  absl::StatusOr<std::shared_ptr<const void>> KeepAny(std::string key,
                                                      std::shared_ptr<const void> item,
                                                      size_t bytes);
  // Moves the oldest to `evicted`, to be freed after the lock. REQUIRES: `mutex_`.
  void EvictOne(Entries& evicted);

  Allocator& budget_;
  std::atomic<size_t> reused_plans_ = 0;
  mutable std::mutex mutex_;
  Entries entries_;  // The last used first.
  absl::flat_hash_map<absl::string_view, Entries::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace opserve
