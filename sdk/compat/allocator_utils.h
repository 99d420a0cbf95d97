// Output memory for kernels that learn a size only as they run (subTypeOfInferShape=4).
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "cpu_context.h"
#include "kernel_log.h"
#include "opserve/kernel_memory.h"
#include "status.h"

namespace aicpu {

class CpuKernelAllocatorUtils {
 public:
  // Gives `output` this shape, this dtype and new memory; call GetData() again afterwards.
  static uint32_t AllocateOutputTensorDataMemory(const std::vector<uint64_t>& shape,
                                                 DataType data_type, Tensor* output) {
    return Allocate(std::vector<int64_t>(shape.begin(), shape.end()), data_type, output);
  }

  // The same, and fills the output with the `size` bytes at `data`.
  static uint32_t UpdateOutputDataTensor(const std::vector<int64_t>& dims, DataType data_type,
                                         const void* data, int64_t size, Tensor* output) {
    if (const uint32_t status = Allocate(dims, data_type, output)) return status;
    KERNEL_CHECK_FALSE(size == output->CalcDataSizeByShape() && (size == 0 || data != nullptr),
                       KERNEL_STATUS_INNER_ERROR, "an output of %d bytes was given %d",
                       output->CalcDataSizeByShape(), data == nullptr ? 0 : size)
    if (size > 0) std::memcpy(output->GetData(), data, static_cast<size_t>(size));
    return KERNEL_STATUS_OK;
  }

 private:
  static uint32_t Allocate(const std::vector<int64_t>& dims, DataType data_type, Tensor* output) {
    KERNEL_CHECK_NULLPTR(output, KERNEL_STATUS_INNER_ERROR, "the output to allocate is null")
    output->SetDataType(data_type);
    return opserve::AllocateOutput(*output, dims) == nullptr ? KERNEL_STATUS_INNER_ERROR
                                                             : KERNEL_STATUS_OK;
  }
};

}  // namespace aicpu
