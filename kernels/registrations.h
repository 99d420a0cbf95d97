// The host's side of REGISTER_CPU_KERNEL.
#pragma once

#include <map>
#include <string>

#include "cpu_ops_kernel.h"

namespace opserve {

// Hands over the kernels, by op type, that were registered since the last call.
OPSERVE_API std::map<std::string, KernelFactory> TakeRegisteredKernels();

}  // namespace opserve
