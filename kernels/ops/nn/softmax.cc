// y = exp(x - max) / sum(exp(x - max)), in three passes: the maximum, the sum, the quotient. Its
// logarithm is (x - max) - log1p(sum - 1), for which the maxima are counted apart: their ones would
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

// log(maxima + lesser), where `lesser` is boosted and may be NaN.
template <class D, class V>
HWY_NOINLINE V LogOfSum(D d, V maxima, V lesser) {
  const V excess = hn::Add(hn::Sub(maxima, hn::Set(d, 1)), hn::Mul(lesser, hn::Set(d, kUnboost)));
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

  enum class Terms { kPowers, kUnkeptPowers, kLesserPowers, kMaxima };

  // `drop` is x - max.
  template <Terms kTerms>
  static HWY_INLINE V TermOf(V drop) {
    const auto is_max = hn::Eq(drop, hn::Zero(d));
    if (kTerms == Terms::kMaxima) return hn::IfThenElseZero(is_max, hn::Set(d, 1));
    const V power = BoostedExpOfNonPositive(d, drop);
    return kTerms == Terms::kLesserPowers ? hn::IfThenZeroElse(is_max, power) : power;
  }

  static HWY_INLINE V Reciprocal(V sum) { return hn::Div(hn::Set(d, 1), sum); }

  // These three work on one vector, of which `lanes` elements exist.
  static HWY_INLINE V Load(const In* x, int64_t lanes) {
    return LoadUpTo(lanes, d, x, MinusInfinity());
  }

  template <Terms kTerms>
  static HWY_INLINE V Term(const In* x, Out* y, int64_t lanes, V max) {
    const V term = TermOf<kTerms>(hn::Sub(Load(x, lanes), max));
    if (kKeepsPowers && kTerms == Terms::kPowers) StoreUpTo(lanes, term, d, y);
    return term;
  }

  static HWY_INLINE void Finish(const In* x, Out* y, int64_t lanes, V max, V scale, bool is_log) {
    V result;
    if (is_log) {
      result = hn::Sub(hn::Sub(Load(x, lanes), max), scale);
    } else if (kKeepsPowers) {
      result = hn::Mul(LoadUpTo(lanes, d, y, hn::Zero(d)), scale);
    } else {
      result = hn::Mul(Term<Terms::kPowers>(x, y, lanes, max), scale);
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

  static HWY_INLINE bool HoldsMax(const In* x, int64_t count, V max) {
    const V largest = FoldVectors<In>(
        count, MinusInfinity(),
        [x](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA { return Load(x + i, lanes); },
        [](V a, V b) OPSERVE_VECTOR_LAMBDA { return hn::Max(a, b); });
    return !hn::AllFalse(d, hn::Eq(largest, max));
  }

  template <Terms kTerms>
  static HWY_INLINE V SumBlock(const In* x, Out* y, int64_t count, V max, int64_t ahead) {
    V sum = hn::Zero(d);
    ForEachVector<In>(count, [&](int64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
      PrefetchPast(x + i, ahead * sizeof(In));
      PrefetchPast(y + i, kLineLength * sizeof(Out));
      sum = hn::Add(sum, Term<kTerms>(x + i, y + i, lanes, max));
    });
    return sum;
  }

  // This pass has time to spare, in which it fetches the lines that follow. Beside the lesser
  // powers of reduced rows, it counts their maxima.
  template <Terms kTerms>
  HWY_NOINLINE void Sum(const Part part, const V* max, V* sum, V* row_maxima = nullptr) const {
    V maxima = hn::Zero(d);
    V maxima_excess = hn::Zero(d);
    V excess[kStripVectors];
    std::fill_n(sum, VectorsOf(part), hn::Zero(d));
    std::fill_n(excess, VectorsOf(part), hn::Zero(d));
    const int64_t ahead = std::min(split_.row_size, split_.is_row_reduced ? kLeastPart : INT32_MAX);
    ForEachLine(part, [&](const In* x, Out* y, int64_t count) OPSERVE_VECTOR_LAMBDA {
      if (!split_.is_row_reduced) {
        return ForEachVector<In>(count, [&](uint64_t i, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
          PrefetchPast(x + i, ahead * sizeof(In));
          PrefetchPast(y + i, ahead * sizeof(Out));
          AddCompensated(Term<kTerms>(x + i, y + i, lanes, max[i / kStep]), sum[i / kStep],
                         excess[i / kStep]);
        });
      }
      for (const V most = *max; kTerms != Terms::kMaxima && count > 0; count -= kSumBlock) {
        const int64_t length = std::min(count, kSumBlock);
        if (kTerms == Terms::kLesserPowers && HoldsMax(x, length, most)) {
          AddCompensated(SumBlock<Terms::kLesserPowers>(x, y, length, most, ahead), *sum, *excess);
          AddCompensated(SumBlock<Terms::kMaxima>(x, y, length, most, ahead), maxima,
                         maxima_excess);
        } else {
          constexpr Terms kPlain = kTerms == Terms::kPowers ? kTerms : Terms::kUnkeptPowers;
          AddCompensated(SumBlock<kPlain>(x, y, length, most, ahead), *sum, *excess);
        }
        if (count > kSumBlock) x += kSumBlock, y += kSumBlock;
      }
    });
    if (split_.is_row_reduced) *sum = hn::SumOfLanes(d, *sum);
    if (row_maxima != nullptr) *row_maxima = hn::SumOfLanes(d, maxima);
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
  HWY_NOINLINE void NormalizeShortRows(int64_t begin, int64_t end) const {
    const int64_t size = split_.row_size;
    const int64_t rest = std::max<int64_t>(size - kStep, 0);
    const int64_t second = size - rest;
    for (int64_t at = begin * size; at < end * size; at += size) {
      // What lies past a row is the next one's, and is overwritten in its turn.
      const bool has_room = at + 2 * kStep <= end * size;
      const V first_x = Load(x_ + at, size);
      const V second_x = Load(x_ + at + second, rest);
      const V max = hn::MaxOfLanes(d, hn::Max(first_x, second_x));
      V first_y = hn::Sub(first_x, max);
      V second_y = hn::Sub(second_x, max);
      if (is_log_) {
        const V maxima = hn::Add(TermOf<Terms::kMaxima>(first_y), TermOf<Terms::kMaxima>(second_y));
        const V lesser = hn::Add(TermOf<Terms::kLesserPowers>(first_y),
                                 rest > 0 ? TermOf<Terms::kLesserPowers>(second_y) : hn::Zero(d));
        const V log = LogOfSum(d, hn::SumOfLanes(d, maxima), hn::SumOfLanes(d, lesser));
        first_y = hn::Sub(first_y, log);
        second_y = hn::Sub(second_y, log);
      } else {
        first_y = TermOf<Terms::kPowers>(first_y);
        second_y = rest > 0 ? TermOf<Terms::kPowers>(second_y) : hn::Zero(d);
        const V scale = Reciprocal(hn::SumOfLanes(d, hn::Add(first_y, second_y)));
        first_y = hn::Mul(first_y, scale);
        second_y = hn::Mul(second_y, scale);
      }
      StoreUpTo(has_room ? kStep : size, first_y, d, y_ + at);
      if (rest > 0) StoreUpTo(has_room ? kStep : rest, second_y, d, y_ + at + second);
    }
  }

  // Only the logarithm has `maxima`.
  HWY_INLINE void SumAll(const Part& part, const V* max, V* sum, V* maxima) const {
    if (!is_log_) return Sum<Terms::kPowers>(part, max, sum);
    if (split_.is_row_reduced) return Sum<Terms::kLesserPowers>(part, max, sum, maxima);
    Sum<Terms::kLesserPowers>(part, max, sum);
    Sum<Terms::kMaxima>(part, max, maxima);
  }

  // What Finish needs to know of those.
  HWY_INLINE V ScaleFor(V sum, const V* maxima) const {
    return is_log_ ? LogOfSum(d, *maxima, sum) : Reciprocal(sum);
  }

  void NormalizeAlone(const Part& whole) const {
    V max[kStripVectors];
    V scale[kStripVectors];
    FindMax(whole, max);
    V maxima[kStripVectors];
    SumAll(whole, max, scale, maxima);
    for (int64_t v = 0; v < VectorsOf(whole); ++v) scale[v] = ScaleFor(scale[v], &maxima[v]);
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
    V* const maxima = sum + parts * stride;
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
            pass([&](Part part, int64_t at) { SumAll(part, max, sum + at, maxima + at); })) {
      return status;
    }
    for (int64_t v = 0; v < vectors; ++v) {
      V excess = hn::Zero(d);
      for (int64_t i = 1; i < parts; ++i) AddCompensated(sum[i * stride + v], sum[v], excess);
      for (int64_t i = 1; is_log_ && i < parts; ++i) {
        maxima[v] = hn::Add(maxima[v], maxima[i * stride + v]);
      }
      sum[v] = ScaleFor(sum[v], &maxima[v]);
    }
    return pass([&](Part part, int64_t /*at*/) { Scale(part, max, sum); });
  }

  uint32_t Normalize(int64_t begin, int64_t end) const {
    if (split_.is_row_reduced && split_.reduced.count() == 1 && split_.row_size <= 2 * kStep) {
      NormalizeShortRows(begin, end);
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
