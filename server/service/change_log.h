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

// By server id, how many entries of its log.
using LogPositions = std::map<uint64_t, uint64_t>;

// The last change that this server knows of for each name, for replicas that missed it.
// Thread-safe.
class ChangeLog {
 public:
  struct Rest {
    TensorChanges changes;
    LogPositions ends;
  };

  ChangeLog();

  // These have just changed here.
  TensorChanges Remember(std::span<const std::string> names);
  // Logs and gives those of other servers that are newer than what it has.
  TensorChanges Witness(const TensorChanges& changes);

  Rest After(const LogPositions& heard) const;
  Rest End() const { return After({{server_id_, UINT64_MAX}}); }
  LogPositions heard() const;
  void NoteHeard(const LogPositions& ends);

 private:
  struct Entry {
    std::string name;
    TensorChange change;
    uint64_t position = 0;
  };

  // REQUIRES: `mutex_`.
  void Add(const std::string& name, const TensorChange& change);
  void Erase(const std::string& name);

  const uint64_t server_id_;
  mutable std::mutex mutex_;
  std::list<Entry> oldest_first_;
  std::map<std::string, std::list<Entry>::iterator> by_name_;
  uint64_t end_ = 0;
  size_t bytes_ = 0;
  LogPositions heard_;
};

}  // namespace opserve
