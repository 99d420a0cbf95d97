// The memory of a call's tensors, before and after its kernel.
#pragma once

#include "absl/status/status.h"
#include "core/buffer.h"
#include "core/exec/bound_call.h"
#include "core/exec/parallel.h"

namespace opserve {

inline constexpr char kHowToDescribeOutputs[] =
    "; give the operator a shape function or a line of op info, such as opInfo.outputs=like x, "
    "or declare the outputs in the request, as --declare does";

enum class InputUse { kReads, kMayWrite, kMayWriteAndMapsConstants };

// Copies the inputs that are not aligned, those that `allocator` does not accept and, if the kernel
// may write to them, those that others can see. A shareable constant is only mapped anew.
absl::Status PrepareInputs(BoundCall& call, InputUse use, Allocator& allocator, Parallel& pool);

// Allocates the outputs that the kernel does not allocate itself. One with ranges gets its largest
// shape, and keeps its ranges to show that.
absl::Status ReserveOutputs(BoundCall& call, Allocator& allocator);

// Zeroes the outputs, which may hold other calls' data, unless the operator writes every byte.
void ClearOutputs(BoundCall& call, Parallel& pool);

// Replaces a tensor's memory with a copy from `allocator`.
absl::Status MoveData(Tensor& tensor, Allocator& allocator, Parallel& pool);

// Checks the shapes that the kernel left against the outputs' memory, and trims it to them.
absl::Status FinishOutputs(BoundCall& call);

}  // namespace opserve
