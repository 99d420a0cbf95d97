// y = exp(x - max) / sum(exp(x - max)), in three passes: the maximum, the sum, the quotient. Its
// logarithm differs only in the last pass, which gives (x - max) - log(sum).
//
// A NaN, a +inf or nothing but -inf makes some x - max NaN, and so the sum and every result. The
// maximum therefore need not take care of NaN.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/softmax.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/loops/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

// exp(x) for x <= 0 or NaN. Highway's Exp takes only finite numbers.
template <class D, class V>
HWY_INLINE V ExpOfNonPositive(D d, V x) {
  const auto is_in_range = hn::Ge(x, hn::Set(d, -1000));
  const V power = hn::Exp(d, hn::IfThenElseZero(is_in_range, x));
  return hn::IfThenElse(is_in_range, power, hn::IfThenElseZero(hn::IsNaN(x), x));
}

// log(x) for x >= 1 or NaN.
template <class D, class V>
HWY_NOINLINE V LogOfSum(D d, V x) {
  const auto is_nan = hn::IsNaN(x);
  return hn::IfThenElse(is_nan, x, hn::Log(d, hn::IfThenElse(is_nan, hn::Set(d, 1), x)));
}

// A step of Kahan's summation, whose error does not grow with the number of terms. `excess` starts
// at zero, and carries what rounding has added to `sum`.
template <class V>
HWY_INLINE void AddCompensated(V term, V& sum, V& excess) {
  const V corrected = hn::Sub(term, excess);
  const V next = hn::Add(sum, corrected);
  excess = hn::Sub(hn::Sub(next, sum), corrected);
  sum = next;
}

template <typename In, typename Out>
class Softmax {
 public:
  static uint32_t Compute(const CpuKernelContext& ctx, const AxisSplit& split, bool is_log) {
    const Softmax softmax = {DataOf<In>(ctx.Input(0)), DataOf<Out>(ctx.Output(0)), split, is_log};
    // Where rows are kept, each strip of columns is work of its own.
    const int64_t width = split.is_row_reduced ? split.row_size : kStripWidth;
    const int64_t strips = CeilDiv(split.row_size, width);
    const int64_t strip_cost = kCost * split.reduced.count() * std::min(width, split.row_size);
    return ForEachBlock(ctx, split.kept.count() * strips, strip_cost,
                        [&](int64_t begin, int64_t end) { softmax.Normalize(begin, end, strips); });
  }

 private:
  using D = WideTag<In>;
  using V = hn::Vec<D>;

  static constexpr D d = {};
  static constexpr int64_t kCost = 6;
  static constexpr int64_t kStep = kLanes<In>;
  static constexpr int64_t kStripWidth = 2048 / sizeof(Wide<In>);  // Long enough to prefetch.
  // Short enough for a plain sum, which is faster than a compensated one.
  static constexpr int64_t kSumBlock = 8 * kStep;
  // The output holds the exponentials between passes, unless that would round them.
  static constexpr bool kKeepsPowers = !NarrowFloat<Out>;

  Softmax(const In* x, Out* y, const AxisSplit& split, bool is_log)
      : x_(x), y_(y), split_(split), is_log_(is_log) {}

  static HWY_INLINE V MinusInfinity() {
    return hn::Set(d, -std::numeric_limits<Wide<In>>::infinity());
  }

  // What Finish needs to know of the sum.
  HWY_INLINE V ScaleFor(V sum) const {
    return is_log_ ? LogOfSum(d, sum) : hn::Div(hn::Set(d, 1), sum);
  }

  // These three work on one vector at `offset`, of which at most `count` elements exist.
  HWY_INLINE V Load(int64_t offset, int64_t count) const {
    return LoadUpTo(count, d, x_ + offset, MinusInfinity());
  }

  HWY_INLINE V Exponentiate(int64_t offset, int64_t count, V max) const {
    const V power = ExpOfNonPositive(d, hn::Sub(Load(offset, count), max));
    if (kKeepsPowers && !is_log_) StoreUpTo(count, power, d, y_ + offset);
    return power;
  }

  HWY_INLINE void Finish(int64_t offset, int64_t count, V max, V scale) const {
    V result;
    if (kKeepsPowers && !is_log_) {
      result = hn::Mul(LoadUpTo(count, d, y_ + offset, hn::Zero(d)), scale);
    } else {
      const V shifted = hn::Sub(Load(offset, count), max);
      result = kKeepsPowers || is_log_ ? hn::Sub(shifted, scale)
                                       : hn::Mul(ExpOfNonPositive(d, shifted), scale);
    }
    StoreUpTo(count, result, d, y_ + offset);
  }

  // Normalizes a group that fits in one vector, without a trip through memory between the passes.
  void NormalizeVector(int64_t origin) const {
    const V x = Load(origin, split_.row_size);
    const V shifted = hn::Sub(x, hn::MaxOfLanes(d, x));
    const V power = ExpOfNonPositive(d, shifted);
    const V sum = hn::SumOfLanes(d, power);
    const V result = is_log_ ? hn::Sub(shifted, LogOfSum(d, sum)) : hn::Div(power, sum);
    StoreUpTo(split_.row_size, result, d, y_ + origin);
  }

  // Normalizes the rows from `origin` as one group.
  void NormalizeRows(int64_t origin) const {
    const StridedAxes& rows = split_.reduced;
    const int64_t size = split_.row_size;

    V max = MinusInfinity();
    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t i = 0; i < size; i += kStep) max = hn::Max(max, Load(start + i, size - i));
    }
    max = hn::MaxOfLanes(d, max);

    V sum = hn::Zero(d);
    V excess = hn::Zero(d);
    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t block = 0; block < size; block += kSumBlock) {
        V block_sum = hn::Zero(d);
        for (int64_t i = block; i < std::min(block + kSumBlock, size); i += kStep) {
          block_sum = hn::Add(block_sum, Exponentiate(start + i, size - i, max));
        }
        AddCompensated(block_sum, sum, excess);
      }
    }

    const V scale = ScaleFor(hn::SumOfLanes(d, sum));
    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t i = 0; i < size; i += kStep) Finish(start + i, size - i, max, scale);
    }
  }

  // Normalizes each of the `width` columns from `origin`, one to a lane.
  void NormalizeColumns(int64_t origin, int64_t width) const {
    const StridedAxes& rows = split_.reduced;
    const int64_t vectors = CeilDiv(width, kStep);
    V max[kStripWidth / kStep];
    V sum[kStripWidth / kStep];
    V excess[kStripWidth / kStep];
    V scale[kStripWidth / kStep];
    for (int64_t v = 0; v < vectors; ++v) {
      max[v] = MinusInfinity();
      sum[v] = excess[v] = hn::Zero(d);
    }

    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t v = 0; v < vectors; ++v) {
        max[v] = hn::Max(max[v], Load(start + v * kStep, width - v * kStep));
      }
    }

    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t v = 0; v < vectors; ++v) {
        const V power = Exponentiate(start + v * kStep, width - v * kStep, max[v]);
        AddCompensated(power, sum[v], excess[v]);
      }
    }

    for (int64_t v = 0; v < vectors; ++v) scale[v] = ScaleFor(sum[v]);
    for (int64_t row = 0; row < rows.count(); ++row) {
      const int64_t start = origin + rows.OffsetOf(row);
      for (int64_t v = 0; v < vectors; ++v) {
        Finish(start + v * kStep, width - v * kStep, max[v], scale[v]);
      }
    }
  }

  void Normalize(int64_t begin, int64_t end, int64_t strips) const {
    const bool fits_in_vector = split_.reduced.count() == 1 && split_.row_size <= kStep;
    for (int64_t item = begin; item < end; ++item) {
      if (split_.is_row_reduced && fits_in_vector) {
        NormalizeVector(split_.kept.OffsetOf(item));
      } else if (split_.is_row_reduced) {
        NormalizeRows(split_.kept.OffsetOf(item));
      } else {
        const int64_t column = item % strips * kStripWidth;
        NormalizeColumns(split_.kept.OffsetOf(item / strips) + column,
                         std::min(kStripWidth, split_.row_size - column));
      }
    }
  }

  const In* x_;
  Out* y_;
  const AxisSplit& split_;
  bool is_log_;
};

uint32_t SoftmaxOrItsLog(const CpuKernelContext& ctx, bool is_log) {
  const Tensor& x = *ctx.Input(0);
  if (x.NumElements() == 0) return KERNEL_STATUS_OK;
  const AxisSplit split = SplitAxes(DimsOf(&x), ctx.GetAttr("axes")->GetListInt());
  if (ctx.Output(0)->GetDataType() != x.GetDataType()) {
    return Softmax<Float16, float>::Compute(ctx, split, is_log);
  }
  return Dispatch(kFloatTypes, x,
                  [&]<typename T>() { return Softmax<T, T>::Compute(ctx, split, is_log); });
}

}  // namespace

uint32_t ComputeSoftmaxV2(CpuKernelContext& ctx) { return SoftmaxOrItsLog(ctx, /*is_log=*/false); }

uint32_t ComputeLogSoftmaxV2(CpuKernelContext& ctx) {
  return SoftmaxOrItsLog(ctx, /*is_log=*/true);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("SoftmaxV2", ComputeSoftmaxV2);
REGISTER_SIMD_KERNEL("LogSoftmaxV2", ComputeLogSoftmaxV2);
}  // namespace aicpu
#endif
