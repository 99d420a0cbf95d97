#include "kernels/loops/elementwise/copy_input.h"
#include "kernels/loops/kernel_of.h"

namespace aicpu {

REGISTER_CPU_KERNEL("Bitcast", KernelOf<CopyInput>);

}  // namespace aicpu
