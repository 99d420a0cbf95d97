// Runs built-in operators the way the server does, but on memory that shows their mistakes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "server/engine/engine.h"

namespace opserve::testing {

// Fills new memory with one byte, so that what a kernel does not write shows up, and aborts if
// the bytes just past a buffer were changed.
class PoisonAllocator final : public Allocator {
 public:
  explicit PoisonAllocator(std::byte poison) : poison_(poison) {}

  absl::StatusOr<Buffer> Allocate(size_t size) override;

 private:
  const std::byte poison_;
};

// An engine of the built-ins. Those with different thread counts have different poisons.
class TestEngine {
 public:
  explicit TestEngine(int threads);

  const Engine* operator->() const { return &engine_; }

 private:
  WorkerPool pool_;
  PoisonAllocator allocator_;
  Engine engine_;
};

// The SIMD targets that kernels are compiled for and that this CPU has, best first.
std::vector<int64_t> SimdTargets();

// Makes kernels use one target for as long as it lives.
class ScopedSimdTarget {
 public:
  explicit ScopedSimdTarget(int64_t target);
  ScopedSimdTarget(const ScopedSimdTarget&) = delete;
  ScopedSimdTarget& operator=(const ScopedSimdTarget&) = delete;
  ~ScopedSimdTarget();

  const char* name() const;

 private:
  const int64_t target_;
};

}  // namespace opserve::testing
