// y = exp(x - max) / sum(exp(x - max)), in three passes: the maximum, the sum, the quotient. Its
// logarithm is (x - max) - log1p(sum - 1), for which the largest term is kept apart: its one would
// round away all that a near certainty's logarithm consists of.
//
// A NaN, a +inf or nothing but -inf makes some x - max NaN, and so the sum and every result. The
// maximum therefore need not take care of NaN. The exponentials and their sum are boosted by one
// power of two, which cancels in the quotient.
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/blocks.h"
#include "kernels/loops/cache.h"
#include "kernels/loops/kernel_of.h"
#include "kernels/loops/operands.h"
#include "opserve/kernel_memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/nn/softmax.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

// Gives the lesser of the two, or a NaN term, and leaves the larger in `top`.
template <class V>
HWY_INLINE V KeepLargerApart(V term, V& top) {
  const V lesser = AtMost(term, top);
  top = hn::Max(term, top);
  return lesser;
}

// Adds the lanes of `top` that are less than one to `lesser`, and gives the others.
template <class D, class V>
HWY_INLINE V OnesOf(D d, V top, V& lesser) {
  const auto is_one = hn::Eq(top, hn::Set(d, kFlooredExpOfZero));
  lesser = hn::Add(lesser, hn::IfThenZeroElse(is_one, top));
  return hn::IfThenElseZero(is_one, hn::Set(d, 1));
}

// log(ones + lesser), where `lesser` is boosted and may be NaN.
template <class D, class V>
HWY_NOINLINE V LogOfSum(D d, V ones, V lesser) {
  const V excess =
      hn::MulAdd(lesser, hn::Set(d, 1 / kFlooredExpOfZero), hn::Sub(ones, hn::Set(d, 1)));
  const auto is_nan = hn::IsNaN(excess);
  return hn::IfThenElse(is_nan, excess, hn::Log1p(d, hn::IfThenZeroElse(is_nan, excess)));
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

// Where rows are reduced, they are cut into lines, and a group's statistics take one vector. Where
// they are kept, a strip of their columns is worked on at once, with a lane for each column.
template <typename In, typename Out>
class Softmax {
 public:
  static uint32_t Compute(const CpuKernelContext& ctx, const AxisSplit& split, bool is_log) {
    const Softmax softmax(ctx, split, is_log);
    std::atomic<uint32_t> failure = KERNEL_STATUS_OK;
    const uint32_t status =
        ForEachBlock(ctx, split.kept.count() * softmax.strips_,
                     CostPerElement(ctx) * softmax.group_size_, [&](int64_t begin, int64_t end) {
                       if (const uint32_t result = softmax.Normalize(begin, end)) failure = result;
                     });
    return failure == KERNEL_STATUS_OK ? status : failure.load();
  }

 private:
  using D = WideTag<In>;
  using V = hn::Vec<D>;

  static constexpr D d = {};
  static constexpr int64_t kStep = kLanes<In>;
  static constexpr int64_t kLineLength = 4096 / sizeof(Wide<In>);
  static constexpr int64_t kStripVectors = kLineLength / kStep;
  // Short enough for a plain sum, which is faster than a compensated one.
  static constexpr int64_t kSumBlock = 16 * kStep;
  // A group of at least twice this many elements is spread over the pool.
  static constexpr int64_t kLeastPart = int64_t{1} << 16;
  static constexpr int64_t kMostParts = 64;
  // The output holds the exponentials between passes, unless that would round them.
  static constexpr bool kKeepsPowers = !NarrowFloat<Out>;

  // Some lines of a group or a strip.
  struct Part {
    int64_t origin;
    int64_t width;  // Of a strip.
    int64_t begin;
    int64_t end;
  };

  Softmax(const CpuKernelContext& ctx, const AxisSplit& split, bool is_log)
      : ctx_(ctx),
        x_(DataOf<In>(ctx.Input(0))),
        y_(DataOf<Out>(ctx.Output(0))),
        split_(split),
        is_log_(is_log),
        strips_(split.is_row_reduced ? 1 : CeilDiv(split.row_size, kLineLength)),
        lines_per_row_(split.is_row_reduced ? CeilDiv(split.row_size, kLineLength) : 1),
        group_size_(split.reduced.count() * CeilDiv(split.row_size, strips_)) {}

  static HWY_INLINE V MinusInfinity() {
    return hn::Set(d, -std::numeric_limits<Wide<In>>::infinity());
  }

  static HWY_INLINE V Reciprocal(V sum) { return hn::Div(hn::Set(d, 1), sum); }

  // These three work on one vector, of which `lanes` elements exist.
  static HWY_INLINE V Load(const In* x, int64_t lanes) {
    return LoadUpTo(lanes, d, x, MinusInfinity());
  }

  static HWY_INLINE V Exponentiate(const In* x, Out* y, int64_t lanes, V max) {
    const V power = BoostedExpOfNonPositive(d, hn::Sub(Load(x, lanes), max));
    if (kKeepsPowers) StoreUpTo(lanes, power, d, y);
    return power;
  }

  static HWY_INLINE void Finish(const In* x, Out* y, int64_t lanes, V max, V scale, bool is_log) {
    V result;
    if (is_log) {
      result = hn::Sub(hn::Sub(Load(x, lanes), max), scale);
    } else if (kKeepsPowers) {
      result = hn::Mul(LoadUpTo(lanes, d, y, hn::Zero(d)), scale);
    } else {
      result = hn::Mul(Exponentiate(x, y, lanes, max), scale);
    }
    StoreUpTo(lanes, result, d, y);
  }

  // Calls `use(x, y, count)` for each line.
  template <class Use>
  HWY_INLINE void ForEachLine(const Part& part, const Use& use) const {
    int64_t row = part.begin == 0 ? 0 : part.begin / lines_per_row_;
    int64_t column = (part.begin - row * lines_per_row_) * kLineLength;
    for (int64_t line = part.begin; line < part.end; ++line) {
      const int64_t offset = part.origin + split_.reduced.OffsetOf(row) + column;
      use(x_ + offset, y_ + offset, std::min(kLineLength, part.width - column));
      column += kLineLength;
      if (column >= part.width) column = 0, ++row;
    }
  }

  int64_t VectorsOf(const Part& part) const {
    return split_.is_row_reduced ? 1 : CeilDiv(part.width, kStep);
  }

  HWY_NOINLINE void FindMax(const Part part, V* max) const {
    std::fill_n(max, VectorsOf(part), MinusInfinity());
    ForEachLine(part, [&](const In* x, Out* /*y*/, int64_t count) OPSERVE_VECTOR_LAMBDA {
      const auto load = [x](int64_t i, int64_t lanes)
                            OPSERVE_VECTOR_LAMBDA { return Load(x + i, lanes); };
      const auto larger = [](V a, V b) OPSERVE_VECTOR_LAMBDA { return hn::Max(a, b); };
      if (split_.is_row_reduced) {
        *max = FoldVectors<In>(count, *max, load, larger);
      } else {
        ForEachVector<In>(count, [&](uint64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
          max[i / kStep] = larger(max[i / kStep], load(i, lanes));
        });
      }
    });
    if (split_.is_row_reduced) *max = hn::MaxOfLanes(d, *max);
  }

  template <bool kIsLog>
  static HWY_INLINE V Term(const In* x, Out* y, int64_t lanes, V max, V& top) {
    return kIsLog ? KeepLargerApart(FlooredExpOfNonPositive(d, hn::Sub(Load(x, lanes), max)), top)
                  : Exponentiate(x, y, lanes, max);
  }

  // This pass has time to spare, in which it fetches the lines that follow. Only the logarithm has
  // `ones`, which its `sum` lacks.
  template <bool kIsLog>
  HWY_NOINLINE void SumRows(const Part part, V max, V* sum, V* ones) const {
    V total = hn::Zero(d);
    V excess = hn::Zero(d);
    V top = hn::Zero(d);
    const int64_t ahead = std::min(split_.row_size, kLeastPart);
    ForEachLine(part, [&](const In* x, Out* y, int64_t count) OPSERVE_VECTOR_LAMBDA {
      for (; count > 0; count -= kSumBlock) {
        V block_sum = hn::Zero(d);
        ForEachVector<In>(
            std::min(count, kSumBlock), [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
              PrefetchPast(x + i, ahead * sizeof(In));
              PrefetchPast(y + i, kLineLength * sizeof(Out));
              block_sum = hn::Add(block_sum, Term<kIsLog>(x + i, y + i, lanes, max, top));
            });
        AddCompensated(block_sum, total, excess);
        if (count > kSumBlock) x += kSumBlock, y += kSumBlock;
      }
    });
    if (kIsLog) *ones = hn::SumOfLanes(d, OnesOf(d, top, total));
    *sum = hn::SumOfLanes(d, total);
  }

  template <bool kIsLog>
  HWY_NOINLINE void SumColumns(const Part part, const V* max, V* sum, V* ones) const {
    V excess[kStripVectors];
    V top[kStripVectors];
    for (int64_t v = 0; v < VectorsOf(part); ++v) sum[v] = excess[v] = top[v] = hn::Zero(d);
    const int64_t ahead = std::min<int64_t>(split_.row_size, INT32_MAX);
    ForEachLine(part, [&](const In* x, Out* y, int64_t count) OPSERVE_VECTOR_LAMBDA {
      ForEachVector<In>(count, [&](uint64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
        PrefetchPast(x + i, ahead * sizeof(In));
        PrefetchPast(y + i, ahead * sizeof(Out));
        const uint64_t v = i / kStep;
        AddCompensated(Term<kIsLog>(x + i, y + i, lanes, max[v], top[v]), sum[v], excess[v]);
      });
    });
    for (int64_t v = 0; kIsLog && v < VectorsOf(part); ++v) ones[v] = OnesOf(d, top[v], sum[v]);
  }

  HWY_NOINLINE void Scale(const Part part, const V* max, const V* scale) const {
    const bool is_log = is_log_;
    ForEachLine(part, [&](const In* x, Out* y, int64_t count) OPSERVE_VECTOR_LAMBDA {
      if (split_.is_row_reduced) {
        const V most = *max;
        const V factor = *scale;
        return ForEachVector<In>(count, [=](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
          Finish(x + i, y + i, lanes, most, factor, is_log);
        });
      }
      ForEachVector<In>(count, [=](uint64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
        Finish(x + i, y + i, lanes, max[i / kStep], scale[i / kStep], is_log);
      });
    });
  }

  // A row that fits in two vectors needs no trip through memory between the passes.
  struct ShortRow {
    V first;
    V second;
  };

  HWY_INLINE int64_t SecondLanes() const { return std::max<int64_t>(split_.row_size - kStep, 0); }

  // x - max.
  HWY_INLINE ShortRow DropsOf(int64_t row) const {
    const In* const x = x_ + row * split_.row_size;
    const V first = Load(x, split_.row_size);
    const V second = Load(x + split_.row_size - SecondLanes(), SecondLanes());
    const V max = hn::MaxOfLanes(d, hn::Max(first, second));
    return {hn::Sub(first, max), hn::Sub(second, max)};
  }

  HWY_INLINE void StoreRow(V first, V second, int64_t row, int64_t end) const {
    // What lies past a row is the next one's, and is overwritten in its turn.
    const bool has_room = 2 * kStep <= (end - row) * split_.row_size;
    Out* const y = y_ + row * split_.row_size;
    StoreUpTo(has_room ? kStep : split_.row_size, first, d, y);
    if (SecondLanes() > 0) StoreUpTo(has_room ? kStep : SecondLanes(), second, d, y + kStep);
  }

  HWY_NOINLINE void NormalizeShortRows(int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; ++row) {
      const ShortRow drops = DropsOf(row);
      const V first = BoostedExpOfNonPositive(d, drops.first);
      const V second = SecondLanes() > 0 ? BoostedExpOfNonPositive(d, drops.second) : hn::Zero(d);
      const V scale = Reciprocal(hn::SumOfLanes(d, hn::Add(first, second)));
      StoreRow(hn::Mul(first, scale), hn::Mul(second, scale), row, end);
    }
  }

  // The rows share a logarithm, with a lane each.
  HWY_NOINLINE void NormalizeShortRowsAsLogs(int64_t begin, int64_t end) const {
    for (int64_t row = begin; row < end; row += kStep) {
      const int64_t rows = std::min(kStep, end - row);
      V first[kStep];
      V second[kStep];
      HWY_ALIGN Wide<In> ones[kStep] = {};
      HWY_ALIGN Wide<In> sums[kStep] = {};
      for (int64_t i = 0; i < rows; ++i) {
        const ShortRow drops = DropsOf(row + i);
        first[i] = drops.first;
        second[i] = drops.second;
        V top = hn::Zero(d);
        V lesser = KeepLargerApart(FlooredExpOfNonPositive(d, first[i]), top);
        if (SecondLanes() > 0)
          lesser = hn::Add(lesser, KeepLargerApart(FlooredExpOfNonPositive(d, second[i]), top));
        ones[i] = hn::GetLane(hn::SumOfLanes(d, OnesOf(d, top, lesser)));
        sums[i] = hn::GetLane(hn::SumOfLanes(d, lesser));
      }
      hn::Store(LogOfSum(d, hn::Load(d, ones), hn::Load(d, sums)), d, sums);
      for (int64_t i = 0; i < rows; ++i) {
        const V log = hn::Set(d, sums[i]);
        StoreRow(hn::Sub(first[i], log), hn::Sub(second[i], log), row + i, end);
      }
    }
  }

  HWY_INLINE void SumAll(const Part& part, const V* max, V* sum, V* ones) const {
    if (split_.is_row_reduced) {
      is_log_ ? SumRows<true>(part, *max, sum, ones) : SumRows<false>(part, *max, sum, ones);
    } else {
      is_log_ ? SumColumns<true>(part, max, sum, ones) : SumColumns<false>(part, max, sum, ones);
    }
  }

  // What Finish needs to know of those.
  HWY_INLINE V ScaleFor(V sum, const V* ones) const {
    return is_log_ ? LogOfSum(d, *ones, sum) : Reciprocal(sum);
  }

  void NormalizeAlone(const Part& whole) const {
    V max[kStripVectors];
    V scale[kStripVectors];
    FindMax(whole, max);
    V ones[kStripVectors];
    SumAll(whole, max, scale, ones);
    for (int64_t v = 0; v < VectorsOf(whole); ++v) scale[v] = ScaleFor(scale[v], &ones[v]);
    Scale(whole, max, scale);
  }

  // The parts' statistics are merged into the first one's.
  uint32_t NormalizeOnPool(const Part& whole, int64_t parts) const {
    const int64_t vectors = VectorsOf(whole);
    // Apart by a cache line or more, since threads write them.
    const int64_t stride = vectors + kCacheLine / sizeof(V);
    const std::shared_ptr<void> scratch =
        opserve::AllocateScratch(ctx_, 3 * parts * stride * sizeof(V));
    if (scratch == nullptr) return KERNEL_STATUS_INNER_ERROR;
    V* const max = static_cast<V*>(scratch.get());
    V* const sum = max + parts * stride;
    V* const ones = sum + parts * stride;
    const auto pass = [&](const auto& work) {
      return ForEachBlock(ctx_, parts, kBlockCost, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          work(Part{whole.origin, whole.width, whole.end * i / parts, whole.end * (i + 1) / parts},
               i * stride);
        }
      });
    };

    if (const uint32_t status = pass([&](Part part, int64_t at) { FindMax(part, max + at); })) {
      return status;
    }
    for (int64_t v = 0; v < vectors; ++v) {
      for (int64_t i = 1; i < parts; ++i) max[v] = hn::Max(max[v], max[i * stride + v]);
    }
    if (const uint32_t status =
            pass([&](Part part, int64_t at) { SumAll(part, max, sum + at, ones + at); })) {
      return status;
    }
    for (int64_t v = 0; v < vectors; ++v) {
      V excess = hn::Zero(d);
      for (int64_t i = 1; i < parts; ++i) AddCompensated(sum[i * stride + v], sum[v], excess);
      for (int64_t i = 1; is_log_ && i < parts; ++i) {
        ones[v] = hn::Add(ones[v], ones[i * stride + v]);
      }
      sum[v] = ScaleFor(sum[v], &ones[v]);
    }
    return pass([&](Part part, int64_t /*at*/) { Scale(part, max, sum); });
  }

  uint32_t Normalize(int64_t begin, int64_t end) const {
    if (split_.is_row_reduced && split_.reduced.count() == 1 && split_.row_size <= 2 * kStep) {
      is_log_ ? NormalizeShortRowsAsLogs(begin, end) : NormalizeShortRows(begin, end);
      return KERNEL_STATUS_OK;
    }
    const int64_t lines = split_.reduced.count() * lines_per_row_;
    const int64_t parts = std::min(group_size_ / kLeastPart, kMostParts);
    for (int64_t item = begin; item < end; ++item) {
      Part whole = {0, split_.row_size, 0, lines};
      if (strips_ > 1) {
        whole.origin = item % strips_ * kLineLength;
        whole.width = std::min(kLineLength, split_.row_size - whole.origin);
      }
      whole.origin += split_.kept.OffsetOf(strips_ > 1 ? item / strips_ : item);
      if (parts < 2) {
        NormalizeAlone(whole);
      } else if (const uint32_t status = NormalizeOnPool(whole, parts)) {
        return status;
      }
    }
    return KERNEL_STATUS_OK;
  }

  const CpuKernelContext& ctx_;
  const In* const x_;
  Out* const y_;
  const AxisSplit& split_;
  const bool is_log_;
  const int64_t strips_;  // In a row.
  const int64_t lines_per_row_;
  const int64_t group_size_;  // Or about a strip's.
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
