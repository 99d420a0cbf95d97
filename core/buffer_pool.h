#pragma once

#include <cstddef>
#include <limits>
#include <memory>

#include "core/buffer.h"

namespace opserve {

// An allocator that keeps freed buffers for reuse, so that a steady load takes no page faults.
// Buffers in use and buffers kept together never pass the limit: this is the memory budget.
//
// Thread-safe. Buffers may outlive the pool.
class BufferPool final : public Allocator {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

  struct Usage {
    size_t limit = 0;
    size_t in_use = 0;
    size_t cached = 0;
    size_t peak_in_use = 0;
  };

  explicit BufferPool(size_t limit = kNoLimit);
  ~BufferPool() override;

  // Never waits: a request that does not fit now is refused, so holders cannot deadlock.
  absl::StatusOr<Buffer> Allocate(size_t size) override;

  // Gives back to the system the cached buffers that were not used since the previous call.
  void ReleaseIdle();

  Usage usage() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace opserve
