// What a worker does to itself before it loads a plugin.
#pragma once

#include <cstddef>

#include "absl/status/status.h"
#include "core/exec/cancellation.h"
#include "core/exec/descriptor.h"

namespace opserve {

// Has the system kill this process and its children when the server ends, however that happens.
absl::Status DieWithServer();

// Makes allocations fail beyond `bytes`, and this process the first to go if the machine runs out.
absl::Status LimitHeap(size_t bytes, int threads);

// Tells when a plugin that leaks has used up half of what the limit had left it.
class LeakWatch {
 public:
  LeakWatch();

  // After a call. Looking takes as long as a short one, so unless it is told to, it does that at
  // most twice a millisecond.
  bool IsSpent(bool must_look);

 private:
  size_t PrivateBytes() const;

  Descriptor statistics_;
  size_t most_bytes_ = 0;
  Clock::time_point next_look_ = {};
};

}  // namespace opserve
