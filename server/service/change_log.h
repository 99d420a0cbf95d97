#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "core/exec/cancellation.h"

namespace opserve {

// A resident tensor was written or deleted at some server.
struct TensorChange {
  uint64_t server_id = 0;
  uint64_t sequence = 0;  // Counts that server's changes.
  Clock::time_point time;
};

using TensorChanges = std::map<std::string, TensorChange>;

// The changes that some replica may not have heard of. Thread-safe.
class ChangeLog {
 public:
  ChangeLog();

  uint64_t server_id() const { return server_id_; }

  // These have just changed here.
  TensorChanges Remember(std::span<const std::string> names);
  // Keeps those that are newer than what it has.
  void Witness(const TensorChanges& changes);
  TensorChanges List() const;
  // Drops those that have not changed again.
  void Forget(const TensorChanges& changes);

 private:
  using Entries = std::list<TensorChanges::value_type>;

  // REQUIRES: `mutex_`.
  void Add(const std::string& name, const TensorChange& change);
  void Erase(const std::string& name);

  const uint64_t server_id_;
  mutable std::mutex mutex_;
  Entries oldest_first_;
  std::map<std::string, Entries::iterator> by_name_;
  uint64_t sequence_ = 0;
  size_t bytes_ = 0;
};

}  // namespace opserve
