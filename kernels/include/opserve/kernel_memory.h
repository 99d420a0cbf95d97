// Memory for kernels, counted against the server's limit. These are opserve's own additions.
//
// When memory is refused, Compute should return nonzero; the client gets RESOURCE_EXHAUSTED.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "cpu_context.h"

namespace opserve {

// Gives an output the shape `dims` and new memory, which it returns, or null on failure. Not for
// use inside ParallelFor, nor in a block operator.
OPSERVE_API void* AllocateOutput(const aicpu::CpuKernelContext& ctx, uint32_t output,
                                 const std::vector<int64_t>& dims);
// The same, for a tensor that came from `ctx.Output`.
OPSERVE_API void* AllocateOutput(aicpu::Tensor& output, const std::vector<int64_t>& dims);

// Makes an input's memory an output's too, with no copy; the output keeps its dtype and shape.
// Returns false on failure. Not for use inside ParallelFor, nor in a block operator.
OPSERVE_API bool ShareInputAsOutput(const aicpu::CpuKernelContext& ctx, uint32_t input,
                                    uint32_t output);

// Working memory aligned to 64 bytes, or null on failure. Thread-safe.
OPSERVE_API std::shared_ptr<void> AllocateScratch(const aicpu::CpuKernelContext& ctx, size_t bytes);

}  // namespace opserve
