#pragma once

#include <cstdint>

#include "core/buffer.h"
#include "core/exec/cancellation.h"
#include "core/exec/parallel.h"

namespace opserve {

// What the engine lends a kernel for one call.
struct KernelHost {
  Parallel& pool;
  Allocator& allocator;
  const Cancellation& cancellation;
  int64_t block_count = 1;       // For a block operator.
  Allocator* scratch = nullptr;  // If not `allocator`.
  std::byte output_fill{0};      // What the outputs that the kernel allocates start as.
  int64_t range_count = 0;       // If not 0, ParallelFor makes as many, whatever it is told.
};

}  // namespace opserve
