#include "non_zero_kernels.h"

#include <Eigen/Core>
#include <vector>

#include "kernel_log.h"
#include "status.h"

namespace aicpu {
namespace {

const char* const kOpType = "NonZeroCust";

// Writes the coordinates of the element at `position` in row-major order.
void Unravel(int64_t position, const std::vector<int64_t>& dims, int64_t* coordinates) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    coordinates[axis] = position % dims[axis];
    position /= dims[axis];
  }
}

template <typename T>
uint32_t NonZero(const CpuKernelContext& ctx) {
  const std::vector<int64_t> dims = ctx.Input(0)->GetTensorShape()->GetDimSizes();
  const auto rank = static_cast<int64_t>(dims.size());
  const int64_t total = ctx.Input(0)->NumElements();
  const auto* x = static_cast<const T*>(ctx.Input(0)->GetData());
  auto* y = static_cast<int64_t*>(ctx.Output(0)->GetData());

  int64_t rows = 0;
  for (int64_t i = 0; i < total; ++i) {
    if (x[i] != static_cast<T>(0)) Unravel(i, dims, y + rank * rows++);
  }
  // y arrived with room for every element. The client gets only this much of it.
  ctx.Output(0)->GetTensorShape()->SetDimSizes({rows, rank});
  return KERNEL_STATUS_OK;
}

}  // namespace

uint32_t NonZeroCustCpuKernel::Compute(CpuKernelContext& ctx) {
  const DataType dtype = ctx.Input(0)->GetDataType();
  switch (dtype) {
    case DT_BOOL:
      return NonZero<uint8_t>(ctx);  // Not bool: a client may send any byte.
    case DT_INT32:
      return NonZero<int32_t>(ctx);
    case DT_INT64:
      return NonZero<int64_t>(ctx);
    case DT_FLOAT16:
      return NonZero<Eigen::half>(ctx);
    case DT_FLOAT:
      return NonZero<float>(ctx);
    case DT_DOUBLE:
      return NonZero<double>(ctx);
    default:
      KERNEL_LOG_ERROR("x has the unsupported dtype %d", dtype);
      return KERNEL_STATUS_PARAM_INVALID;
  }
}

REGISTER_CPU_KERNEL(kOpType, NonZeroCustCpuKernel);

}  // namespace aicpu
