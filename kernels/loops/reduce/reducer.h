// What the reduction engine needs to know of a dtype.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu_tensor.h"
#include "kernels/loops/reduce/reduction_loops.h"

namespace aicpu {

using CopyElements = void (*)(const void* from, int64_t count, void* to);

// All that depends on the dtype. Elements are combined in a working type.
struct Reducer {
  ReductionLoops loops;
  int64_t stored_size;
  int64_t working_size;
  CopyElements widen;  // These two are null where bytes can be copied.
  CopyElements narrow;
  void (*divide)(const void* sums, int64_t count, int64_t divisor, void* means);
  void (*transpose)(const RowGroups& x, std::byte* to);  // Of groups that are one element wide.
  alignas(16) std::byte of_nothing[16];  // The result over no elements, in the working type.
  bool scans_from_negative_zero;  // Adding to -0 changes nothing, whereas +0 turns a -0 into +0.
};

// Returns a kernel status.
uint32_t ChooseReducer(const Tensor& x, Reduction reduction, Reducer& reducer);

// Sums in a roomy type, and stores a result only over one that has overflowed. Returns a kernel
// status. REQUIRES: x holds floats or complex numbers.
uint32_t ChooseMendingReducer(const Tensor& x, Reducer& reducer);

}  // namespace aicpu
