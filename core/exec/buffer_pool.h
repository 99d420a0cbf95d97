#pragma once

#include <cstddef>
#include <functional>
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

  class Annex;

  explicit BufferPool(size_t limit = kNoLimit);
  ~BufferPool() override;

  // Never waits: a request that does not fit now is refused, so holders cannot deadlock.
  absl::StatusOr<Buffer> Allocate(size_t size) override;

  // What is charged counts as cached.
  absl::StatusOr<std::shared_ptr<void>> Charge(size_t bytes) override;
  void AddCache(const std::weak_ptr<Cache>& cache) override;
  void Trim() override;

  // Gives back to the system the cached buffers that were not used since the previous call.
  void ReleaseIdle();

  Usage usage() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

// A region that its owner maps itself, such as shared memory, under a pool's limit. What it holds
// beyond its present use counts as cached, and the pool takes that back as it does a cached buffer.
class BufferPool::Annex {
 public:
  // Sets the region's size, and says whether that worked. Called on any thread, one call at a time,
  // perhaps just after the annex has gone.
  using Resize = std::function<bool(size_t)>;

  Annex(const BufferPool& pool, Resize resize);
  Annex(const Annex&) = delete;
  Annex& operator=(const Annex&) = delete;
  ~Annex();

  // Makes the region's first `bytes` usable, and only those. Fails with ResourceExhausted.
  absl::Status Use(size_t bytes);

  struct Region;

 private:
  const std::shared_ptr<State> pool_;
  const std::shared_ptr<Region> region_;
};

}  // namespace opserve
