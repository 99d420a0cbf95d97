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

// Resident tensors that were written or deleted at one server.
struct TensorChanges {
  uint64_t server_id = 0;
  uint64_t sequence = 0;
  std::map<std::string, Clock::time_point> times = {};
};

// The changes here that other replicas may not have heard of. Thread-safe.
class ChangeLog {
 public:
  ChangeLog();

  uint64_t server_id() const { return server_id_; }

  TensorChanges Remember(std::span<const std::string> names);
  TensorChanges List() const;

  // Drops those of its own that have not changed again, and those that another's are newer than.
  void Forget(const TensorChanges& changes);

 private:
  struct Change {
    std::string name;
    Clock::time_point time;
    uint64_t sequence = 0;
  };

  // REQUIRES: `mutex_`.
  void Erase(const std::string& name);

  const uint64_t server_id_;
  mutable std::mutex mutex_;
  std::list<Change> oldest_first_;
  std::map<std::string, std::list<Change>::iterator> by_name_;
  uint64_t sequence_ = 0;
  size_t bytes_ = 0;
};

}  // namespace opserve
