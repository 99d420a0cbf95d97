#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/exec/bound_call.h"
#include "cpu_ops_kernel.h"
#include "kernels/kernel_host.h"

namespace opserve {

// How the message starts when a kernel returns a code other than success or a refusal.
inline constexpr std::string_view kKernelReturnedCode = "the kernel failed with status ";

// Runs a kernel on a call, once or for each block, and returns the most blocks that it ran at a
// time. The outputs take the dtypes, shapes and memory that the kernel left, unchecked. An output
// with ranges or unknown dims reaches the kernel with GetUnknownRank() true.
OPSERVE_API absl::StatusOr<int64_t> RunKernel(KernelFactory factory, BoundCall& call,
                                              const KernelHost& host);

}  // namespace opserve
