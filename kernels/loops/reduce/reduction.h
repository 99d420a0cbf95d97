// The engine behind every operator that combines elements along axes. Each function reads the first
// input, fills the first output and returns a kernel status. The order in which elements combine
// follows from the shape alone, and is a tree, so a sum's error grows only with its logarithm.
// A sum that overflows on the way is made again in a wider type.
//
// REQUIRES: axes are distinct and in [-rank, rank).
#pragma once

#include <cstdint>
#include <vector>

#include "cpu_context.h"

namespace aicpu {

// Only kSum and kMean take complex numbers. Only kMax and kMin take bools, as "any" and "all".
enum class Reduction { kSum, kMean, kProduct, kMax, kMin };

struct ScanOrder {
  bool is_exclusive;  // A sum leaves out its own element.
  bool is_reversed;
};

uint32_t ReduceAxes(const CpuKernelContext& ctx, Reduction reduction,
                    const std::vector<int64_t>& axes);

// The index of the first NaN, or else of the first extreme, as int32 or int64.
//
// REQUIRES: kMax or kMin, and an axis that is not empty.
uint32_t LocateExtremes(const CpuKernelContext& ctx, Reduction reduction, int64_t axis);

uint32_t SumCumulatively(const CpuKernelContext& ctx, int64_t axis, ScanOrder order);

// Sums all the inputs, as if they were stacked. REQUIRES: they have one dtype and shape.
uint32_t SumInputs(const CpuKernelContext& ctx);

}  // namespace aicpu
