#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "kernels/loops/kernel_of.h"
#include "kernels/loops/move/strided_copy.h"
#include "kernels/loops/operands.h"

namespace aicpu {
namespace {

// The shape function leaves a start, a size and a step for each axis of x in "windows".
uint32_t ComputeSlice(const CpuKernelContext& ctx) {
  const std::vector<int64_t> windows = ctx.GetAttr("windows")->GetListInt();
  View x(*ctx.Input(0));
  std::vector<int64_t> sizes;
  for (size_t axis = 0; axis < x.axes.size(); ++axis) {
    sizes.push_back(windows[3 * axis + 1]);
    x.Narrow(axis, windows[3 * axis], sizes.back(), windows[3 * axis + 2]);
  }
  return Copy(ctx, std::move(x), View(*ctx.Output(0), sizes));
}

// The three stretches of an axis of a padded tensor.
struct PaddedAxis {
  int64_t before;
  int64_t kept;
  int64_t after;
};

// The borders on either side of `axis`: as long as the interior on the axes before it and as long
// as y on those after it, so that the borders of all axes cover the padding once.
std::array<View, 2> BordersOf(View y, const std::vector<PaddedAxis>& padded, size_t axis) {
  for (size_t outer = 0; outer < axis; ++outer) {
    y.Narrow(outer, padded[outer].before, padded[outer].kept);
  }
  const auto [before, kept, after] = padded[axis];
  std::array<View, 2> borders = {y, y};
  borders[0].Narrow(axis, 0, before);
  borders[1].Narrow(axis, before + kept, after);
  return borders;
}

// Fills the borders from y's own interior, last axis first, so that corners find their source.
uint32_t ExtendInterior(const CpuKernelContext& ctx, const View& y,
                        const std::vector<PaddedAxis>& padded, bool reflects) {
  for (size_t axis = padded.size(); axis-- > 0;) {
    const auto [before, kept, after] = padded[axis];
    if (before == 0 && after == 0) continue;
    const auto [first, last] = BordersOf(y, padded, axis);
    // Positions count from the start of each border, where its view begins.
    std::array<StridedCopy, 2> copies = {{{first, first}, {last, last}}};
    copies[0].from.Narrow(axis, reflects ? 2 * before : before, before, reflects ? -1 : 0);
    copies[1].from.Narrow(axis, reflects ? -2 : -1, after, reflects ? -1 : 0);
    if (const uint32_t status = CopyAll(ctx, copies)) return status;
  }
  return KERNEL_STATUS_OK;
}

uint32_t ComputePadV3(const CpuKernelContext& ctx) {
  if (ctx.Output(0)->NumElements() == 0) return KERNEL_STATUS_OK;
  const View y(*ctx.Output(0));
  const int64_t rank = std::ssize(y.axes);
  const bool is_contiguous = ctx.GetAttr("paddings_contiguous")->GetBool();
  StridedCopy interior = {View(*ctx.Input(0)), y};
  std::vector<PaddedAxis> padded;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t first = IntegerAt(ctx.Input(1), is_contiguous ? 2 * axis : axis);
    const int64_t last = IntegerAt(ctx.Input(1), is_contiguous ? 2 * axis + 1 : rank + axis);
    const int64_t before = std::max<int64_t>(first, 0);
    const int64_t after = std::max<int64_t>(last, 0);
    const int64_t kept = y.axes[axis].size - before - after;
    padded.push_back({before, kept, after});
    interior.from.Narrow(axis, before - first, kept);
    interior.to.Narrow(axis, before, kept);
  }

  std::vector<StridedCopy> copies = {std::move(interior)};
  if (const std::string mode = ctx.GetAttr("mode")->GetString(); mode != "constant") {
    const uint32_t status = CopyAll(ctx, copies);
    return status != KERNEL_STATUS_OK ? status : ExtendInterior(ctx, y, padded, mode == "reflect");
  }
  constexpr std::complex<double> kWidestZero;
  const void* value =
      ctx.GetInputsSize() > 2 ? ctx.Input(2)->GetData() : static_cast<const void*>(&kWidestZero);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (padded[axis].kept == y.axes[axis].size) continue;
    for (const View& border : BordersOf(y, padded, axis)) {
      copies.push_back({View(value, border), border});
    }
  }
  return CopyAll(ctx, copies);
}

REGISTER_CPU_KERNEL("Slice", KernelOf<ComputeSlice>);
REGISTER_CPU_KERNEL("StridedSlice", KernelOf<ComputeSlice>);
REGISTER_CPU_KERNEL("StridedSliceV2", KernelOf<ComputeSlice>);
REGISTER_CPU_KERNEL("PadV3", KernelOf<ComputePadV3>);

}  // namespace
}  // namespace aicpu
