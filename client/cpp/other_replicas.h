#pragma once

#include <atomic>
#include <deque>
#include <span>
#include <string>

#include "opserve/client.h"

namespace opserve {

// The replicas beside the one that holds a client's resident tensors. Clients turn to them when
// that one is lost, so they must not keep a tensor that it has since replaced or deleted.
class OtherReplicas {
 public:
  explicit OtherReplicas(Replica home) : home_(std::move(home)) {}

  void Add(Replica other) { others_.emplace_back(std::move(other)); }

  // Deletes these tensors from each that answers, and says whether it found any. Thread-safe.
  bool Evict(std::span<const std::string> names);

 private:
  struct Other {
    explicit Other(Replica connected) : replica(std::move(connected)) {}

    const Replica replica;
    std::atomic<bool> is_home = false;  // Under another address.
  };

  bool IsAnotherServer(Other& other) const;

  const Replica home_;
  std::deque<Other> others_;
};

}  // namespace opserve
