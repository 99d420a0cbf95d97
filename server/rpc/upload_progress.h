#pragma once

#include <cstddef>

#include "core/exec/cancellation.h"

namespace opserve {

// When an upload last got on. A trickle does not count, or it could hold its memory forever.
class UploadProgress {
 public:
  void Note(size_t bytes) {
    constexpr size_t kLeastProgress = size_t{64} << 10;
    bytes_since_ += bytes;
    if (bytes_since_ < kLeastProgress) return;
    bytes_since_ = 0;
    last_ = Clock::now();
  }

  // Not above zero once it has stalled for that long.
  Clock::duration TimeLeft(Clock::duration timeout, Clock::time_point now = Clock::now()) const {
    return last_ + timeout - now;
  }

 private:
  Clock::time_point last_ = Clock::now();
  size_t bytes_since_ = 0;
};

}  // namespace opserve
