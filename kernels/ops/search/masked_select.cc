#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/selection.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

namespace aicpu {
namespace {

// Where the elements of `shape` lie in a tensor of `dims` that is broadcast to it.
StridedAxes AxesBroadcastTo(std::span<const int64_t> shape, std::span<const int64_t> dims,
                            int64_t stride = 1) {
  StridedAxes axes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) axes.AddOuter(shape[axis], dims[axis] == 1 ? 0 : stride);
    stride *= dims[axis];
  }
  return axes;
}

// Reads the mask in rows: the innermost axes, along which it is either whole or one value.
FlagReader BroadcastMaskReader(const uint8_t* mask, std::span<const int64_t> shape,
                               std::span<const int64_t> dims) {
  size_t outer = shape.size();
  int64_t row_size = 1;
  while (outer > 0 && dims[outer - 1] == shape[outer - 1]) row_size *= shape[--outer];
  const bool is_repeated = row_size == 1;
  while (is_repeated && outer > 0 && dims[outer - 1] == 1) row_size *= shape[--outer];
  const StridedAxes rows =
      AxesBroadcastTo(shape.first(outer), dims.first(outer), is_repeated ? 1 : row_size);
  return [=](int64_t first, int64_t count, uint8_t* __restrict flags) {
    int64_t column = first % row_size;
    for (int64_t row = first / row_size; count > 0; ++row, column = 0) {
      const int64_t length = std::min(count, row_size - column);
      const uint8_t* from = mask + rows.OffsetOf(row);
      if (is_repeated) {
        std::fill_n(flags, length, *from != 0);
      } else {
        for (int64_t i = 0; i < length; ++i) flags[i] = from[column + i] != 0;
      }
      flags += length;
      count -= length;
    }
  };
}

template <size_t kSize>
SelectionWriter ElementWriter(const std::byte* x, const StridedAxes& axes, std::byte* y) {
  return [=, &axes](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
    for (const uint16_t offset : offsets) {
      std::memcpy(y + position++ * kSize, x + axes.OffsetOf(first + offset) * kSize, kSize);
    }
  };
}

// Finding one selected element by searching takes about as long as reading this many flags.
constexpr int64_t kSearchCost = 64;

// For a sparse mask of `dims`, whose elements each recur `repeats` times in `shape`. Finds each
// selected element from its position in the result, axis by axis, and so visits no other.
uint32_t WriteBySearching(const CpuKernelContext& ctx, const Selection& in_mask,
                          std::span<const int64_t> shape, std::span<const int64_t> dims,
                          int64_t repeats, const SelectionWriter& write) {
  const std::shared_ptr<void> scratch =
      opserve::AllocateScratch(ctx, in_mask.count() * sizeof(int64_t));
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  auto* const trues = static_cast<int64_t*>(scratch.get());
  const uint32_t status =
      in_mask.Write([&](int64_t position, int64_t first, std::span<const uint16_t> offsets) {
        for (const uint16_t offset : offsets) trues[position++] = first + offset;
      });
  if (status != KERNEL_STATUS_OK) return status;

  const int64_t mask_size = CountOf(dims, 0, dims.size());
  const auto element_at = [&](int64_t position) {
    const int64_t* begin = trues;  // Those that have the coordinates found so far.
    const int64_t* end = trues + in_mask.count();
    int64_t stride = mask_size;
    int64_t inner_repeats = repeats;
    int64_t element = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      element *= shape[axis];
      if (dims[axis] == 1) {
        inner_repeats /= shape[axis];
        element += position / ((end - begin) * inner_repeats);
        position %= (end - begin) * inner_repeats;
        continue;
      }
      stride /= dims[axis];
      const int64_t slice = begin[position / inner_repeats] / stride;
      const int64_t* first = std::lower_bound(begin, end, slice * stride);
      element += slice % dims[axis];
      position -= (first - begin) * inner_repeats;
      begin = first;
      end = std::lower_bound(first, end, (slice + 1) * stride);
    }
    return element;
  };
  return ForEachBlock(ctx, in_mask.count() * repeats, kSearchCost, [&](int64_t begin, int64_t end) {
    constexpr uint16_t kItself[] = {0};
    for (int64_t i = begin; i < end; ++i) write(i, element_at(i), kItself);
  });
}

uint32_t ComputeMaskedSelect(const CpuKernelContext& ctx) {
  const Tensor* x = ctx.Input(0);
  const Tensor* mask = ctx.Input(1);
  if (x->NumElements() == 0 || mask->NumElements() == 0) {
    return opserve::AllocateOutput(ctx, 0, {0}) == nullptr ? KERNEL_STATUS_INNER_ERROR
                                                           : KERNEL_STATUS_OK;
  }
  std::vector<int64_t> x_dims = DimsOf(x);
  std::vector<int64_t> mask_dims = DimsOf(mask);
  std::vector<int64_t> shape(std::max(x_dims.size(), mask_dims.size()));
  x_dims.insert(x_dims.begin(), shape.size() - x_dims.size(), 1);
  mask_dims.insert(mask_dims.begin(), shape.size() - mask_dims.size(), 1);
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(x_dims[i], mask_dims[i]);

  const StridedAxes axes = AxesBroadcastTo(shape, x_dims);
  Selection in_mask(ctx, mask->NumElements(), NonZeroReader(*mask));
  if (const uint32_t status = in_mask.Count()) return status;
  const int64_t repeats = axes.count() / mask->NumElements();
  auto* y = static_cast<std::byte*>(opserve::AllocateOutput(ctx, 0, {in_mask.count() * repeats}));
  if (y == nullptr) return KERNEL_STATUS_INNER_ERROR;

  constexpr std::array kWriters = {ElementWriter<1>, ElementWriter<2>, ElementWriter<4>,
                                   ElementWriter<8>, ElementWriter<16>};
  const uint64_t size = x->GetDataSize() / x->NumElements();
  const SelectionWriter write = kWriters[std::countr_zero(size)](DataOf<std::byte>(x), axes, y);
  if (repeats == 1 || in_mask.count() == 0) return in_mask.Write(write);
  if (in_mask.count() < mask->NumElements() / kSearchCost) {
    return WriteBySearching(ctx, in_mask, shape, mask_dims, repeats, write);
  }
  Selection selection(ctx, axes.count(),
                      BroadcastMaskReader(DataOf<uint8_t>(mask), shape, mask_dims));
  if (const uint32_t status = selection.Count()) return status;
  return selection.Write(write);
}

REGISTER_CPU_KERNEL("MaskedSelect", KernelOf<ComputeMaskedSelect>);

}  // namespace
}  // namespace aicpu
