#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/selection.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// REQUIRES: dims is not empty.
template <typename Index>
SelectionWriter CoordinateWriter(const std::vector<int64_t>& dims, Index* y, int64_t element_stride,
                                 int64_t axis_stride) {
  return [=, &dims](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
    const int64_t rank = std::ssize(dims);
    const int64_t width = dims.back();
    absl::InlinedVector<int64_t, 8> coordinates(rank);
    // The elements of one row at a time, which differ only in their last coordinate.
    for (int64_t row_start = 0; !offsets.empty();) {
      int64_t carry = first + offsets[0] - row_start;
      // Stepping from the previous row divides only where an axis wraps around.
      for (int64_t axis = rank - 1; axis >= 0 && carry > 0; --axis) {
        const int64_t sum = coordinates[axis] + carry;
        carry = sum < dims[axis] ? 0 : sum / dims[axis];
        coordinates[axis] = sum - carry * dims[axis];
      }
      row_start = first + offsets[0] - std::exchange(coordinates[rank - 1], 0);
      const int64_t shift = first - row_start;
      Index* const to = y + position * element_stride;
      Index* const last = to + (rank - 1) * axis_stride;
      int64_t count = 0;
      for (; count < std::ssize(offsets) && offsets[count] + shift < width; ++count) {
        last[count * element_stride] = static_cast<Index>(offsets[count] + shift);
      }
      for (int64_t axis = 0; axis + 1 < rank; ++axis) {
        const auto coordinate = static_cast<Index>(coordinates[axis]);
        for (int64_t i = 0; i < count; ++i)
          to[axis * axis_stride + i * element_stride] = coordinate;
      }
      position += count;
      offsets = offsets.subspan(count);
    }
  };
}

uint32_t ComputeNonZero(const CpuKernelContext& ctx) {
  const Tensor& x = *ctx.Input(0);
  Selection selection(ctx, x.NumElements(), NonZeroReader(x));
  if (const uint32_t status = selection.Count()) return status;

  const AttrValue* transpose = ctx.GetAttr("transpose");
  const bool by_axis = transpose != nullptr && transpose->GetBool();
  const std::vector<int64_t> dims = DimsOf(&x);
  const int64_t rank = std::ssize(dims);
  const int64_t count = selection.count();
  void* y = opserve::AllocateOutput(ctx, 0, {by_axis ? rank : count, by_axis ? count : rank});
  if (y == nullptr) return KERNEL_STATUS_INNER_ERROR;
  if (rank == 0) return KERNEL_STATUS_OK;
  return Dispatch(kIndexTypes, *ctx.Output(0), [&]<typename Index>() {
    return selection.Write(
        CoordinateWriter(dims, static_cast<Index*>(y), by_axis ? 1 : rank, by_axis ? count : 1));
  });
}

REGISTER_CPU_KERNEL("Where", KernelOf<ComputeNonZero>);
REGISTER_CPU_KERNEL("NonZero", KernelOf<ComputeNonZero>);

}  // namespace
}  // namespace aicpu
