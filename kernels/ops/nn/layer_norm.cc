// Each row is measured in segments: first a rough mean, the pivot, then the sums of x - pivot and
// of its square. These are small however large the mean is, so nothing cancels, and the mean is
// subtracted in two parts, so its rounding does not reach y. A row whose variance is near an end
// of the range is done again, in a wider type.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include "cpu_ops_kernel.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/simd/convert.h"
#include "kernels/ops/nn/layer_norm_extremes.h"
#include "opserve/kernel_memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/layer_norm.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/vector_io-inl.h"

#ifndef OPSERVE_LAYER_NORM_TYPES
#define OPSERVE_LAYER_NORM_TYPES
namespace aicpu {

struct RowMoments {
  double pivot;
  double rest;  // The mean, less the pivot.
  double variance;
};

// Offsets count elements of x.
struct LayerNormLoops {
  RowMoments (*measure)(const void* x, int64_t offset, int64_t count);
  void (*normalize)(const LayerNormArrays& arrays, int64_t offset, int64_t count,
                    const RowMoments& moments);
  void (*store)(double value, void* array, int64_t index);
  bool (*is_constant)(const void* x, int64_t offset, int64_t count);
  void (*normalize_extreme)(const CpuKernelContext& ctx, const LayerNormArrays& arrays,
                            int64_t row);
  double most_variance;  // Between this and its reciprocal, no step leaves the range.
};

}  // namespace aicpu
#endif

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

template <class D>
struct Deviations {
  hn::Vec<D> sum;
  hn::Vec<D> sum_of_squares;
};

template <typename T>
RowMoments MeasureSegment(const void* data, int64_t offset, int64_t count) {
  using D = WideTag<T>;
  using V = hn::Vec<D>;
  constexpr int64_t kRun = 64 * kLanes<T>;  // Short sums gather few roundings.
  const D d;
  const T* x = static_cast<const T*>(data) + offset;
  const double share = 1 / static_cast<double>(count);
  const V zero = hn::Zero(d);

  // Measured from the first element, a constant row's pivot is exact.
  const V first = hn::Set(d, hn::GetLane(LoadUpTo(count, d, x, zero)));
  const V origin = hn::IfThenElseZero(hn::IsFinite(first), first);
  const V total = FoldVectors<T>(
      count, zero,
      [&](int64_t i, int64_t lanes)
          OPSERVE_VECTOR_LAMBDA { return hn::Sub(LoadUpTo(lanes, d, x + i, origin), origin); },
      [](V a, V b) OPSERVE_VECTOR_LAMBDA { return hn::Add(a, b); });
  const V pivot =
      hn::MulAdd(hn::SumOfLanes(d, total), hn::Set(d, static_cast<Wide<T>>(share)), origin);

  const auto add = [](Deviations<D> a, Deviations<D> b) OPSERVE_VECTOR_LAMBDA {
    return Deviations<D>{hn::Add(a.sum, b.sum), hn::Add(a.sum_of_squares, b.sum_of_squares)};
  };
  Deviations<D> all = {zero, zero};
  for (int64_t run = 0; run < count; run += kRun) {
    const auto deviate = [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      const V deviation = hn::Sub(LoadUpTo(lanes, d, x + run + i, pivot), pivot);
      return Deviations<D>{deviation, hn::Mul(deviation, deviation)};
    };
    all = add(all,
              FoldVectors<T>(std::min(kRun, count - run), Deviations<D>{zero, zero}, deviate, add));
  }
  const double rest = hn::GetLane(hn::SumOfLanes(d, all.sum)) * share;
  const double mean_square = hn::GetLane(hn::SumOfLanes(d, all.sum_of_squares)) * share;
  return {hn::GetLane(pivot), rest, std::max(mean_square - rest * rest, 0.0)};
}

template <typename T>
bool IsConstantSegment(const void* data, int64_t offset, int64_t count) {
  const WideTag<T> d;
  using V = hn::Vec<WideTag<T>>;
  const T* x = static_cast<const T*>(data) + offset;
  const V first = hn::Set(d, hn::GetLane(LoadUpTo(count, d, x, hn::Zero(d))));
  const V differences = FoldVectors<T>(
      count, hn::Zero(d),
      [&](int64_t i, int64_t lanes)
          OPSERVE_VECTOR_LAMBDA { return hn::Sub(LoadUpTo(lanes, d, x + i, first), first); },
      [](V a, V b) OPSERVE_VECTOR_LAMBDA { return hn::Or(a, b); });
  return hn::AllTrue(d, hn::Eq(differences, hn::Zero(d)));
}

// x * gamma + beta, of which the product alone may overflow.
template <class D, class V>
HWY_INLINE V ScaleAndShift([[maybe_unused]] D d, V x, V gamma, V beta) {
  const V y = hn::MulAdd(x, gamma, beta);
#if !HWY_NATIVE_FMA
  if (HWY_UNLIKELY(!hn::AllTrue(d, hn::IsFinite(y)))) {
    const V half = hn::Set(d, 0.5);
    const V halved = hn::MulAdd(x, hn::Mul(gamma, half), hn::Mul(beta, half));
    return hn::IfThenElse(hn::IsFinite(y), y, hn::Add(halved, halved));
  }
#endif
  return y;
}

template <typename T>
void NormalizeSegment(const LayerNormArrays& arrays, int64_t offset, int64_t count,
                      const RowMoments& moments) {
  const WideTag<T> d;
  const auto zero = hn::Zero(d);
  const auto rounded_pivot = static_cast<Wide<T>>(moments.pivot);
  const auto pivot = hn::Set(d, rounded_pivot);
  const auto rest = hn::Set(d, static_cast<Wide<T>>(moments.pivot - rounded_pivot + moments.rest));
  const auto scale =
      hn::Set(d, static_cast<Wide<T>>(1 / std::sqrt(moments.variance + arrays.epsilon)));
  for (int64_t param = offset % arrays.param_count; count > 0; param = 0) {
    const T* x = static_cast<const T*>(arrays.x) + offset;
    const T* gamma = static_cast<const T*>(arrays.gamma) + param;
    const T* beta = static_cast<const T*>(arrays.beta) + param;
    T* y = static_cast<T*>(arrays.y) + offset;
    const int64_t piece = std::min(count, arrays.param_count - param);
    ForEachVector<T>(piece, [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      PrefetchPast(x + i, piece * sizeof(T));
      PrefetchPast(y + i, piece * sizeof(T));
      const auto centered = hn::Sub(hn::Sub(LoadUpTo(lanes, d, x + i, zero), pivot), rest);
      const auto result =
          ScaleAndShift(d, hn::Mul(centered, scale), LoadUpTo(lanes, d, gamma + i, zero),
                        LoadUpTo(lanes, d, beta + i, zero));
      StoreUpTo(lanes, result, d, y + i);
    });
    offset += piece;
    count -= piece;
  }
}

template <typename T>
void StoreMoment(double value, void* array, int64_t index) {
  const auto wide = static_cast<Wide<T>>(value);
  Convert(&wide, 1, static_cast<T*>(array) + index);
}

}  // namespace

uint32_t ChooseLayerNormLoops(const Tensor& x, LayerNormLoops& loops) {
  return Dispatch(kFloatTypes, x, [&]<typename T>() {
    loops = {MeasureSegment<T>,      NormalizeSegment<T>,
             StoreMoment<T>,         IsConstantSegment<T>,
             NormalizeExtremeRow<T>, std::is_same_v<T, double> ? 0x1p900 : 0x1p100};
    return KERNEL_STATUS_OK;
  });
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(ChooseLayerNormLoops);

namespace {

class LayerNormKernel final : public CpuKernel {
 public:
  uint32_t Compute(CpuKernelContext& ctx) override {
    const Tensor& x = *ctx.Input(0);
    if (const uint32_t status = HWY_DYNAMIC_DISPATCH(ChooseLayerNormLoops)(x, loops_))
      return status;
    const int64_t rows = ctx.Output(1)->NumElements();
    if (rows == 0) return KERNEL_STATUS_OK;
    row_size_ = x.NumElements() / rows;
    arrays_ = {.x = x.GetData(),
               .gamma = ctx.Input(1)->GetData(),
               .beta = ctx.Input(2)->GetData(),
               .y = ctx.Output(0)->GetData(),
               .means = ctx.Output(1)->GetData(),
               .variances = ctx.Output(2)->GetData(),
               .row_size = row_size_,
               .param_count = ctx.Input(1)->NumElements(),
               .epsilon = ctx.GetAttr("epsilon")->GetFloat()};
    segments_ = CeilDiv(row_size_, kSegment);
    if (segments_ > kMostSegmentsOnOneThread) return NormalizeLongRows(ctx, rows);
    return ForEachBlock(ctx, rows, CostPerElement(ctx) * row_size_,
                        [&](int64_t begin, int64_t end) {
                          for (int64_t row = begin; row < end; ++row) NormalizeRow(ctx, row);
                        });
  }

 private:
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  static constexpr int64_t kSegment = 4096;
  static constexpr int64_t kMostSegmentsOnOneThread = 16;

  int64_t SizeOfSegment(int64_t segment) const {
    return std::min(kSegment, row_size_ - segment * kSegment);
  }

  RowMoments Measure(int64_t row, int64_t segment) const {
    return loops_.measure(arrays_.x, row * row_size_ + segment * kSegment, SizeOfSegment(segment));
  }

  // A row's moments from those of its segments.
  RowMoments Merge(const RowMoments* parts) const {
    if (segments_ == 1) return parts[0];
    const auto weight = [&](int64_t i) { return static_cast<long double>(SizeOfSegment(i)); };
    long double total = 0;
    for (int64_t i = 0; i < segments_; ++i) total += weight(i) * parts[i].pivot;
    const auto pivot = static_cast<double>(total / row_size_);
    long double rest = 0;
    long double mean_square = 0;
    for (int64_t i = 0; i < segments_; ++i) {
      const long double deviation = parts[i].pivot - pivot + parts[i].rest;
      rest += weight(i) * deviation;
      mean_square += weight(i) * (parts[i].variance + deviation * deviation);
    }
    rest /= row_size_;
    return {pivot, static_cast<double>(rest),
            std::max(static_cast<double>(mean_square / row_size_ - rest * rest), 0.0)};
  }

  // False for NaN too. The variance of a constant row, such as padding, has not underflowed.
  bool IsInRange(int64_t row, const RowMoments& moments) const {
    if (!(moments.variance <= loops_.most_variance)) return false;
    return moments.variance * loops_.most_variance >= 1 ||
           loops_.is_constant(arrays_.x, row * row_size_, row_size_);
  }

  void StoreMoments(int64_t row, const RowMoments& moments) const {
    loops_.store(moments.pivot + moments.rest, arrays_.means, row);
    loops_.store(moments.variance, arrays_.variances, row);
  }

  void NormalizeRow(const CpuKernelContext& ctx, int64_t row) const {
    if (row_size_ == 0) return StoreMoments(row, {kNaN, kNaN, kNaN});
    RowMoments parts[kMostSegmentsOnOneThread];
    for (int64_t i = 0; i < segments_; ++i) parts[i] = Measure(row, i);
    const RowMoments moments = Merge(parts);
    if (!IsInRange(row, moments)) return loops_.normalize_extreme(ctx, arrays_, row);
    StoreMoments(row, moments);
    loops_.normalize(arrays_, row * row_size_, row_size_, moments);
  }

  uint32_t NormalizeLongRows(const CpuKernelContext& ctx, int64_t rows) const {
    const std::shared_ptr<void> scratch =
        opserve::AllocateScratch(ctx, rows * segments_ * sizeof(RowMoments));
    if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
    auto* const parts = static_cast<RowMoments*>(scratch.get());
    const uint32_t status =
        ForEachBlock(ctx, rows * segments_, kSegment, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) parts[i] = Measure(i / segments_, i % segments_);
        });
    if (status != KERNEL_STATUS_OK) return status;
    for (int64_t row = 0; row < rows; ++row) {
      parts[row] = Merge(parts + row * segments_);
      if (!IsInRange(row, parts[row])) parts[row].variance = kNaN;
      StoreMoments(row, parts[row]);
    }
    return ForEachBlock(ctx, rows * segments_, kSegment, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i / segments_;
        const int64_t segment = i % segments_;
        if (!std::isnan(parts[row].variance)) {
          loops_.normalize(arrays_, row * row_size_ + segment * kSegment, SizeOfSegment(segment),
                           parts[row]);
        } else if (segment == 0) {
          loops_.normalize_extreme(ctx, arrays_, row);
        }
      }
    });
  }

  LayerNormLoops loops_ = {};
  LayerNormArrays arrays_ = {};
  int64_t row_size_ = 0;
  int64_t segments_ = 0;  // In a row.
};

}  // namespace

REGISTER_CPU_KERNEL("LayerNorm", LayerNormKernel);

}  // namespace aicpu
#endif
