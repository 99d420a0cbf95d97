// All is transposed, with a query in each lane. Keys and values are then read word by word where
// they lie, and the softmax never crosses lanes. It takes the keys in blocks, and rescales its sums
// whenever the largest score grows, so only one block of scores exists at a time.
#include "kernels/loops/attention/attention.h"

#include <cfloat>

#include "kernels/loops/cache.h"
#include "kernels/loops/gemm/packed_product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/loops/attention/attention.cc"
#include <hwy/foreach_target.h>

#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/vector_io-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostKeys = 96;
constexpr int64_t kMostQueries = StripKernel::kMostPanelBytes / sizeof(float);

// Some queries of one head.
class QueryTile {
 public:
  static int64_t ScratchBytes(const Attention& attention) {
    const int64_t rows = attention.depth + attention.value_depth + 2 * kMostKeys + 2;
    return rows * (StripKernel::kMostPanelBytes + 2 * int64_t{sizeof(void*)});
  }

  QueryTile(const Attention& attention, const AttentionData& data, const StripKernel& kernel,
            int64_t head, StepRange queries, void* scratch)
      : attention_(attention),
        data_(data),
        kernel_(kernel),
        head_(head),
        queries_(queries),
        width_(kernel.Padded(queries.size())),
        q_(static_cast<float*>(scratch)),
        scores_(q_ + attention.depth * width_),
        sums_(scores_ + kMostKeys * width_),
        largest_(sums_ + attention.value_depth * width_),
        totals_(largest_ + width_),
        mask_(totals_ + width_),
        results_(
            reinterpret_cast<std::byte**>(q_ + CeilDiv(mask_ + kMostKeys * width_ - q_, 2) * 2)),
        starts_(const_cast<const std::byte**>(results_ + kMostKeys + attention.value_depth)) {}

  void Run(const Workers& workers) {
    const auto q = attention_.q.In(data_.q, head_, attention_.queries, attention_.depth);
    const auto k = attention_.k.In(data_.k, head_, attention_.depth, attention_.keys).Transposed();
    const auto v = attention_.v.In(data_.v, head_, attention_.keys, attention_.value_depth);
    CopyToPanel(q.Rows(queries_.begin, queries_.size()).Transposed(), q_, width_);
    for (int64_t i = 0; i < q.columns * width_; i += kLanes<float>) {
      hn::Store(hn::Mul(hn::Load(d, q_ + i), hn::Set(d, attention_.scale)), d, q_ + i);
    }
    for (int64_t i = 0; i < kMostKeys + v.columns; ++i) {
      results_[i] = reinterpret_cast<std::byte*>(scores_ + i * width_);
    }
    std::fill_n(largest_, width_, -FLT_MAX);
    std::fill_n(totals_, width_, 0);

    const EvenParts blocks = EvenParts::OfAtMost(kMostKeys, k.rows, StripKernel::kTileRows);
    for (int64_t block = 0; block < blocks.count; ++block) {
      if (block % 16 == 15 && workers.ShouldStop()) return;
      const StepRange keys = blocks[block];
      Multiply(k.Rows(keys.begin, keys.size()), q_, results_, /*adds=*/false);
      for (size_t i = 0; i < data_.masks.size(); ++i)
        Mask(attention_.masks[i], data_.masks[i], keys);
      Exponentiate(v.Rows(keys.begin, keys.size()),
                   k.Rows(block + 1 < blocks.count ? keys.end : keys.begin, keys.size()),
                   /*has_sums=*/block > 0);
      Multiply(v.Rows(keys.begin, keys.size()).Transposed(), scores_, results_ + kMostKeys,
               /*adds=*/block > 0);
    }
    Finish(workers);
  }

 private:
  using V = hn::Vec<WideTag<float>>;
  static constexpr WideTag<float> d = {};  // NOLINT(readability-identifier-naming): as elsewhere.

  void Multiply(const MatrixView<const float>& a, const float* b, std::byte* const* c, bool adds) {
    for (int64_t i = 0; i < a.rows; ++i) starts_[i] = reinterpret_cast<const std::byte*>(&a(i, 0));
    kernel_.multiply({.rows = a.rows,
                      .columns = width_,
                      .depth = a.columns,
                      .a = starts_,
                      .a_step = a.column_stride * int64_t{sizeof(float)},
                      .b = reinterpret_cast<const std::byte*>(b),
                      .b_step = width_ * int64_t{sizeof(float)},
                      .c = c,
                      .finish = {adds}});
  }

  // Most masks are, in most places.
  static bool IsAllZero(const MatrixView<const float>& by_queries) {
    if (by_queries.column_stride != 1) return false;
    V bits = hn::Zero(d);
    for (int64_t i = 0; i < by_queries.rows; ++i) {
      const float* const row = &by_queries(i, 0);
      ForEachVector<float>(by_queries.columns, [&](int64_t j, int64_t lanes) OPSERVE_VECTOR_LAMBDA {
        bits = hn::Or(bits, LoadUpTo(lanes, d, row + j, hn::Zero(d)));
      });
    }
    return hn::AllTrue(d, hn::Eq(bits, hn::Zero(d)));
  }

  // Gives a row of the tile's width for each key, or one value if the queries share it; no rows if
  // it would add only zeros.
  template <typename T>
  MatrixView<const float> ReadMask(const ScoreMask& mask, const void* data, StepRange keys) {
    MatrixView<const T> part =
        mask.layout.In(static_cast<const T*>(data), head_, attention_.queries, attention_.keys)
            .Rows(queries_.begin, queries_.size())
            .Columns(keys.begin, keys.size())
            .Transposed();
    const int64_t width = part.column_stride == 0 ? 1 : width_;
    if (width == 1) part.columns = 1;
    if constexpr (std::is_same_v<T, float>) {
      if (IsAllZero(part.Transposed())) return {};
      CopyToPanel(part, mask_, width);
    } else {
      std::fill_n(mask_, part.rows * width, 0);
      for (int64_t j = 0; j < part.columns; ++j) {
        for (int64_t i = 0; i < part.rows; ++i) mask_[i * width + j] = part(i, j);
      }
    }
    return MatrixView<const float>::ByRows(mask_, part.rows, width);
  }

  void Mask(const ScoreMask& mask, const void* data, StepRange keys) {
    const ScoreMask::Kind kind = mask.kind;
    const MatrixView<const float> values = kind == ScoreMask::Kind::kAdds
                                               ? ReadMask<float>(mask, data, keys)
                                               : ReadMask<uint8_t>(mask, data, keys);
    const V fill = hn::Set(d, mask.fill);
    const int64_t width = width_;
    float* scores = scores_;
    for (int64_t key = 0; key < values.rows; ++key, scores += width) {
      const float* const row = &values(key, 0);
      for (int64_t i = 0; i < width; i += kLanes<float>) {
        const V value = values.columns == 1 ? hn::Set(d, *row) : hn::Load(d, row + i);
        const V score = hn::Load(d, scores + i);
        const auto is_false = hn::Eq(value, hn::Zero(d));
        hn::Store(kind == ScoreMask::Kind::kAdds          ? hn::Add(score, value)
                  : kind == ScoreMask::Kind::kKeepsIfTrue ? hn::IfThenElse(is_false, fill, score)
                                                          : hn::IfThenElse(is_false, score, fill),
                  d, scores + i);
      }
    }
  }

  // Denormal weights would slow the product down, and count for nothing beside the largest, 1.
  static HWY_INLINE V Weight(V difference) {
    return hn::IfThenZeroElse(hn::Lt(difference, hn::Set(d, -87.0F)),
                              exponential_internal::BoostedExp<0>(d, difference));
  }

  // Meanwhile, this fetches the values for these keys, and the next keys.
  HWY_NOINLINE void Exponentiate(const MatrixView<const float> values,
                                 const MatrixView<const float> next_keys, bool has_sums) {
    const int64_t keys = values.rows;
    const int64_t width = width_;
    for (int64_t lane = 0; lane < width; lane += kLanes<float>) {
      float* const scores = scores_ + lane;
      const V before = hn::Load(d, largest_ + lane);
      V largest = before;
      int64_t key = 0;
      for (; key + 4 <= keys; key += 4) {
        const float* const first = scores + key * width;
        largest = hn::Max(largest, hn::Max(hn::Max(hn::Load(d, first), hn::Load(d, first + width)),
                                           hn::Max(hn::Load(d, first + 2 * width),
                                                   hn::Load(d, first + 3 * width))));
      }
      for (; key < keys; ++key) largest = hn::Max(largest, hn::Load(d, scores + key * width));
      hn::Store(largest, d, largest_ + lane);

      V total = hn::Zero(d);
      const auto address_in = [lane](const MatrixView<const float>& matrix) {
        return reinterpret_cast<uintptr_t>(matrix.data) + lane % matrix.columns * sizeof(float);
      };
      const uintptr_t value = address_in(values);
      const uintptr_t next_key = address_in(next_keys);
#pragma GCC unroll 2
      for (key = 0; key < keys; ++key) {
        PrefetchToSecondLevel(value + key * values.row_stride * sizeof(float));
        PrefetchToSecondLevel(next_key + key * next_keys.row_stride * sizeof(float));
        const V weight = Weight(hn::Sub(hn::Load(d, scores + key * width), largest));
        hn::Store(weight, d, scores + key * width);
        total = hn::Add(total, weight);
      }
      const V shrink = Weight(hn::Sub(before, largest));
      hn::Store(hn::MulAdd(hn::Load(d, totals_ + lane), shrink, total), d, totals_ + lane);
      if (has_sums && !hn::AllTrue(d, hn::Eq(before, largest))) ScaleSums(lane, shrink);
    }
  }

  // Returns 0 in the lanes where all are finite then, and NaN in the others.
  HWY_INLINE V ScaleSums(int64_t lane, V factor) {
    const int64_t width = width_;
    float* const sums = sums_ + lane;
    V flaws = hn::Zero(d);
    for (int64_t j = 0, end = attention_.value_depth * width; j < end; j += width) {
      const V scaled = hn::Mul(hn::Load(d, sums + j), factor);
      hn::Store(scaled, d, sums + j);
      flaws = hn::Or(flaws, hn::Sub(scaled, scaled));
    }
    return flaws;
  }

  void Finish(const Workers& workers) {
    HWY_ALIGN float flaws[kMostQueries];
    for (int64_t lane = 0; lane < width_; lane += kLanes<float>) {
      const V totals = hn::Load(d, totals_ + lane);
      V factor = hn::Div(hn::Set(d, 1), totals);
      // Those are the rows that see no key.
      if (attention_.zeroes_nan) factor = hn::IfThenZeroElse(hn::Eq(totals, hn::Zero(d)), factor);
      hn::Store(ScaleSums(lane, factor), d, flaws + lane);
    }
    const auto y = attention_.y.In(data_.y, head_, attention_.queries, attention_.value_depth);
    CopyToRows(MatrixView<float>{sums_, queries_.size(), y.columns, 1, width_},
               &y(queries_.begin, 0), y.row_stride);
    for (int64_t i = 0; i < queries_.size(); ++i) {
      if (flaws[i] == 0 || workers.ShouldStop()) continue;
      AttendWithCare(attention_, data_, head_, queries_.begin + i);
    }
  }

  const Attention& attention_;
  const AttentionData& data_;
  const StripKernel& kernel_;
  const int64_t head_;
  const StepRange queries_;
  const int64_t width_;
  // These have rows of that width.
  float* const q_;
  float* const scores_;
  float* const sums_;
  float* const largest_;
  float* const totals_;
  float* const mask_;
  std::byte** const results_;  // The rows of the scores, and then of the sums.
  const std::byte** const starts_;
};

}  // namespace

bool AttendOnTarget(const Workers& workers, const Attention& attention, const AttentionData& data) {
  const StripKernel& kernel = *FindStripKernel(Factors::kFloat);
  const EvenParts tiles =
      EvenParts::OfAtMost(kernel.panel_columns, attention.queries, kernel.lanes);
  const auto work = [&](int64_t begin, int64_t end, void* scratch) {
    for (int64_t task = begin; task < end; ++task) {
      QueryTile(attention, data, kernel, task / tiles.count, tiles[task % tiles.count], scratch)
          .Run(workers);
    }
  };
  const double multiplications = static_cast<double>(tiles.most() * (attention.keys + 32)) *
                                 static_cast<double>(attention.depth + attention.value_depth + 32);
  return workers.ForEach(attention.heads * tiles.count, CostOfMultiplications(multiplications),
                         QueryTile::ScratchBytes(attention), work);
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {

HWY_EXPORT(AttendOnTarget);

bool Attend(const Workers& workers, const Attention& attention, const AttentionData& data) {
  return HWY_DYNAMIC_DISPATCH(AttendOnTarget)(workers, attention, data);
}

}  // namespace aicpu
#endif
