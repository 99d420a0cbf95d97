#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/image/non_max_suppression.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu_kernel_utils.h"
#include "kernels/loops/dtypes.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/order/ranker.h"
#include "kernels/loops/range_watch.h"
#include "kernels/loops/simd/convert.h"
#include "opserve/kernel_memory.h"

#ifndef OPSERVE_NON_MAX_SUPPRESSION_ONCE
#define OPSERVE_NON_MAX_SUPPRESSION_ONCE
namespace aicpu {

template <typename Field>
struct BoxFields {
  Field top;
  Field left;
  Field bottom;
  Field right;
  Field area;
};

// Boxes field by field. Unused places hold zeros, which overlap nothing.
inline constexpr int64_t kBoxesPerGroup = 16;
template <typename T>
using BoxGroup = BoxFields<std::array<T, kBoxesPerGroup>>;

}  // namespace aicpu
#endif

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// An area that is not finite makes the ratio 0 or NaN, whatever Min and Max do with a NaN.
template <typename T>
bool OverlapsAnyBox(const BoxFields<T>& box, const BoxGroup<T>* groups, int64_t group_count,
                    T threshold) {
  const hn::CappedTag<T, kBoxesPerGroup> d;
  for (const BoxGroup<T>* group = groups; group < groups + group_count; ++group) {
    for (size_t i = 0; i < kBoxesPerGroup; i += hn::Lanes(d)) {
      const auto height = hn::Sub(hn::Min(hn::Set(d, box.bottom), hn::LoadU(d, &group->bottom[i])),
                                  hn::Max(hn::Set(d, box.top), hn::LoadU(d, &group->top[i])));
      const auto width = hn::Sub(hn::Min(hn::Set(d, box.right), hn::LoadU(d, &group->right[i])),
                                 hn::Max(hn::Set(d, box.left), hn::LoadU(d, &group->left[i])));
      const auto both = hn::Mul(hn::Max(height, hn::Zero(d)), hn::Max(width, hn::Zero(d)));
      const auto either =
          hn::Sub(hn::Add(hn::Set(d, box.area), hn::LoadU(d, &group->area[i])), both);
      if (!hn::AllFalse(d, hn::Gt(hn::Div(both, either), hn::Set(d, threshold)))) return true;
    }
  }
  return false;
}

constexpr auto& OverlapsAnyFloatBox = OverlapsAnyBox<float>;
constexpr auto& OverlapsAnyDoubleBox = OverlapsAnyBox<double>;

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(OverlapsAnyFloatBox);
HWY_EXPORT(OverlapsAnyDoubleBox);

namespace {

// Reads elements of any float dtype.
class FloatReader {
 public:
  explicit FloatReader(const Tensor* tensor)
      : dtype_(tensor->GetDataType()), data_(tensor->GetData()) {}

  double operator[](int64_t index) const {
    if (dtype_ == DT_DOUBLE) return static_cast<const double*>(data_)[index];
    if (dtype_ == DT_FLOAT) return static_cast<const float*>(data_)[index];
    float value = 0;
    if (dtype_ == DT_FLOAT16) {
      Convert(static_cast<const Float16*>(data_) + index, 1, &value);
    } else {
      Convert(static_cast<const BFloat16*>(data_) + index, 1, &value);
    }
    return value;
  }

 private:
  DataType dtype_;
  const void* data_;
};

template <typename T>
BoxFields<T> BoxAt(const FloatReader& boxes, int64_t index) {
  const auto y1 = static_cast<T>(boxes[4 * index]);
  const auto x1 = static_cast<T>(boxes[4 * index + 1]);
  const auto y2 = static_cast<T>(boxes[4 * index + 2]);
  const auto x2 = static_cast<T>(boxes[4 * index + 3]);
  return {std::min(y1, y2), std::min(x1, x2), std::max(y1, y2), std::max(x1, x2),
          std::abs(y2 - y1) * std::abs(x2 - x1)};
}

template <typename T>
bool Overlaps(const BoxFields<T>& box, const BoxGroup<T>* groups, int64_t group_count,
              T threshold) {
  if constexpr (std::is_same_v<T, float>) {
    return HWY_DYNAMIC_DISPATCH(OverlapsAnyFloatBox)(box, groups, group_count, threshold);
  } else {
    return HWY_DYNAMIC_DISPATCH(OverlapsAnyDoubleBox)(box, groups, group_count, threshold);
  }
}

// For areas beyond the range of T. Only the ratio is rounded to T, as the threshold was.
template <typename T>
bool Overlaps(const BoxFields<long double>& box, const BoxGroup<long double>* groups,
              int64_t group_count, T threshold) {
  for (const auto* group = groups; group < groups + group_count; ++group) {
    for (int64_t i = 0; i < kBoxesPerGroup; ++i) {
      const auto height = std::min(box.bottom, group->bottom[i]) - std::max(box.top, group->top[i]);
      const auto width = std::min(box.right, group->right[i]) - std::max(box.left, group->left[i]);
      if (!(height > 0 && width > 0)) continue;
      const long double ratio = height * width / (box.area + group->area[i] - height * width);
      if (threshold == 0 ? ratio > 0 : static_cast<T>(ratio) > threshold) return true;
    }
  }
  return false;
}

// Fills the output with up to `most` indices, and gives it their number as its shape. Thresholds
// are rounded to T, and boxes are measured in Area.
template <typename T, typename Area>
uint32_t TakeRankedBoxes(const CpuKernelContext& ctx, const Ranker& ranker, int64_t most) {
  const auto iou_threshold = static_cast<T>(FloatReader(ctx.Input(3))[0]);
  const auto score_threshold = static_cast<T>(FloatReader(ctx.Input(4))[0]);
  const FloatReader boxes(ctx.Input(0));
  const FloatReader scores(ctx.Input(1));
  const int64_t count = ctx.Input(1)->NumElements();
  auto* selected = DataOf<int32_t>(ctx.Output(0));
  const std::shared_ptr<void> scratch =
      opserve::AllocateScratch(ctx, (most / kBoxesPerGroup + 1) * sizeof(BoxGroup<Area>));
  if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
  auto* groups = static_cast<BoxGroup<Area>*>(scratch.get());
  int64_t group_count = 0;
  int64_t taken = 0;
  for (int64_t i = 0; i < count && taken < most; ++i) {
    if (i % 256 == 255 && CpuKernelUtils::IsCancelled(ctx)) return KERNEL_STATUS_INNER_ERROR;
    const int32_t index = ranker.IndexAt(i);
    if (std::isnan(scores[index])) continue;
    if (!(scores[index] > score_threshold)) break;
    const BoxFields<Area> box = BoxAt<Area>(boxes, index);
    if (Overlaps(box, groups, group_count, iou_threshold)) continue;

    const int64_t place = taken % kBoxesPerGroup;
    if (place == 0) groups[group_count++] = {};
    BoxGroup<Area>& group = groups[group_count - 1];
    group.top[place] = box.top;
    group.left[place] = box.left;
    group.bottom[place] = box.bottom;
    group.right[place] = box.right;
    group.area[place] = box.area;
    selected[taken++] = index;
  }
  ctx.Output(0)->GetTensorShape()->SetDimSizes({taken});
  return KERNEL_STATUS_OK;
}

template <typename T>
uint32_t SelectBoxes(const CpuKernelContext& ctx) {
  const double iou_threshold = FloatReader(ctx.Input(3))[0];
  KERNEL_CHECK_FALSE(iou_threshold >= 0 && iou_threshold <= 1, KERNEL_STATUS_PARAM_INVALID,
                     "iou_threshold is %g; use a value in [0, 1]", iou_threshold);
  // The output arrives at its largest: max_output_size, or the number of boxes.
  const int64_t most = ctx.Output(0)->NumElements();
  if (most == 0) {
    ctx.Output(0)->GetTensorShape()->SetDimSizes({0});
    return KERNEL_STATUS_OK;
  }
  const int64_t count = ctx.Input(1)->NumElements();
  Ranker ranker(ctx, ctx.Input(1)->GetDataType(), true, count, count);
  if (!ranker.Rank(DataOf<std::byte>(ctx.Input(1)))) return KERNEL_STATUS_INNER_ERROR;
  RangeWatch watch(FE_OVERFLOW | FE_UNDERFLOW);
  uint32_t status = KERNEL_STATUS_OK;
  watch.Watch([&] { status = TakeRankedBoxes<T, T>(ctx, ranker, most); });
  if (status != KERNEL_STATUS_OK || !watch.has_tripped()) return status;
  return TakeRankedBoxes<T, long double>(ctx, ranker, most);
}

uint32_t ComputeNonMaxSuppressionV3(const CpuKernelContext& ctx) {
  return ctx.Input(0)->GetDataType() == DT_DOUBLE ? SelectBoxes<double>(ctx)
                                                  : SelectBoxes<float>(ctx);
}

REGISTER_CPU_KERNEL("NonMaxSuppressionV3", KernelOf<ComputeNonMaxSuppressionV3>);

}  // namespace
}  // namespace aicpu
#endif
