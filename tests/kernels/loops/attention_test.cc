#include "kernels/loops/attention/attention.h"

#include <cmath>

#include "tests/kernels/loops/loop_test.h"

namespace opserve::testing {
namespace {

using aicpu::HeadLayout;
using MaskKind = aicpu::ScoreMask::Kind;

// [heads, rows, columns], or else [rows, heads, columns].
HeadLayout HeadsOf(int64_t heads, int64_t rows, int64_t columns, bool interleaves) {
  HeadLayout layout = {.row_stride = interleaves ? heads * columns : columns, .column_stride = 1};
  layout.heads.AddOuter(heads, interleaves ? columns : rows * columns);
  return layout;
}

class Attention : public LoopTest {
 protected:
  // Each operand gets one of two layouts, and keys may be transposed too.
  void Start(int64_t heads, int64_t queries, int64_t keys, int64_t depth, int64_t value_depth) {
    job_ = {heads, queries, keys, depth, value_depth};
    job_.scale = 0.75;
    job_.q = HeadsOf(heads, queries, depth, Below(2));
    job_.k = HeadsOf(heads, keys, depth, Below(2));
    std::swap(job_.k.row_stride, job_.k.column_stride);
    if (Below(2) == 0) job_.k = HeadsOf(heads, depth, keys, false);
    job_.v = HeadsOf(heads, keys, value_depth, Below(2));
    job_.y = HeadsOf(heads, queries, value_depth, Below(2));
    q_ = Floats(heads * queries * depth);
    k_ = Floats(heads * keys * depth);
    v_ = Floats(heads * keys * value_depth);
    masks_.clear();
  }

  // A mask that all heads share, and all queries too if it has one row. It hides scores by `fill`.
  void AddMask(MaskKind kind, float fill, int64_t rows,
               absl::FunctionRef<bool(int64_t query, int64_t key)> keeps) {
    std::vector<float> floats(rows * job_.keys);
    std::vector<uint8_t> bools(floats.size());
    for (int64_t at = 0; at < rows * job_.keys; ++at) {
      const bool is_kept = keeps(at / job_.keys, at % job_.keys);
      floats[at] = is_kept ? 0 : fill;
      bools[at] = is_kept == (kind == MaskKind::kKeepsIfTrue);
    }
    job_.masks.push_back(
        {kind, fill, {.row_stride = rows > 1 ? job_.keys : 0, .column_stride = 1}});
    masks_.push_back(kind == MaskKind::kAdds
                         ? Buffer::CopyOf(floats.data(), floats.size() * sizeof(float))
                         : Buffer::CopyOf(bools.data(), bools.size()));
  }

  void Attend(const aicpu::Attention& job, float* y) {
    std::vector<const void*> masks(masks_.size());
    std::ranges::transform(masks_, masks.begin(), [](const Buffer& mask) { return mask.data(); });
    EXPECT_TRUE(aicpu::Attend(SomeWorkers(), job, {q_.data(), k_.data(), v_.data(), masks, y}));
  }

  // A large addend leaves nothing of a score, nor of its error.
  Bounded Masked(Bounded score, int64_t head, int64_t query, int64_t key) const {
    for (size_t i = 0; i < masks_.size(); ++i) {
      const aicpu::ScoreMask& mask = job_.masks[i];
      const int64_t at = mask.layout.heads.OffsetOf(head) + query * mask.layout.row_stride + key;
      if (mask.kind == MaskKind::kAdds) {
        const float addend = masks_[i].As<float>()[at];
        score =
            addend < -1e20 ? Bounded{static_cast<float>(score.value + addend)} : score.Plus(addend);
      } else if (masks_[i].As<uint8_t>()[at] != (mask.kind == MaskKind::kKeepsIfTrue)) {
        score = {mask.fill};
      }
    }
    return score;
  }

  // Also gives the relative error that a weight may have.
  std::vector<float> WeightsOf(int64_t head, int64_t query, double& error) const {
    const auto q = job_.q.In(q_.data(), head, job_.queries, job_.depth);
    const auto k = job_.k.In(k_.data(), head, job_.depth, job_.keys);
    std::vector<double> scores(job_.keys);
    double largest = -HUGE_VAL;
    for (int64_t key = 0; key < job_.keys; ++key) {
      ProductSum product;
      product.Add(&q(query, 0), 1, &k(0, key), k.row_stride, job_.depth);
      const Bounded score = Masked(product.Result().Times(job_.scale), head, query, key);
      scores[key] = score.value;
      largest = std::max(largest, score.value);
      if (score.value > -1e20) error = std::max(error, 4 * score.error);
    }
    // Of their total, and of the exponentials.
    error += static_cast<double>(job_.keys + 16) * kFloatRounding;
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (double& score : scores) score = job_.zeroes_nan && std::isnan(total) ? 0 : score / total;
    return {scores.begin(), scores.end()};
  }

  std::string Miss() {
    std::vector<Bounded> expected(job_.heads * job_.queries * job_.value_depth);
    for (int64_t head = 0; head < job_.heads; ++head) {
      const auto v = job_.v.In(v_.data(), head, job_.keys, job_.value_depth);
      const auto y = job_.y.In(expected.data(), head, job_.queries, job_.value_depth);
      for (int64_t query = 0; query < job_.queries; ++query) {
        double weight_error = 0;
        const std::vector weights = WeightsOf(head, query, weight_error);
        for (int64_t j = 0; j < v.columns; ++j) {
          ProductSum sum;
          sum.Add(weights.data(), 1, &v(0, j), v.row_stride, job_.keys);
          // The weights add up to 1, and no value is larger.
          y(query, j) = {sum.Result().value, sum.Result().error + weight_error};
        }
      }
    }
    Guarded<float> y(std::ssize(expected));
    Attend(job_, y.data());
    return FirstMiss(y.data(), expected);
  }

  aicpu::Attention job_;
  std::vector<float> q_, k_, v_;
  std::vector<Buffer> masks_;
};

constexpr MaskKind kMaskKinds[] = {MaskKind::kAdds, MaskKind::kKeepsIfTrue,
                                   MaskKind::kKeepsIfFalse};

OPSERVE_RUN_ON_EVERY_TARGET(Attention);

TEST_P(Attention, RaggedQueriesAndDepths) {
  for (const int64_t queries : kRaggedWidths) {
    Start(1 + Below(3), queries, 1 + Below(9), 1 + Below(19), 1 + Below(19));
    EXPECT_EQ(Miss(), "") << queries << " queries";
  }
  Start(2, 3, 5, 65, 101);
  EXPECT_EQ(Miss(), "");
}

TEST_P(Attention, BlocksOfKeys) {
  for (const int64_t keys : {1, 95, 96, 97, 193, 300}) {
    // At the larger scale, most weights vanish and the exponentials of scores would overflow.
    for (const float scale : {0.5F, 60.0F}) {
      Start(2, 5, keys, 4, 7);
      job_.scale = scale;
      EXPECT_EQ(Miss(), "") << keys << " keys at scale " << scale;
    }
  }
}

TEST_P(Attention, CausalAndPaddingMasks) {
  for (const MaskKind kind : kMaskKinds) {
    for (const float fill : {-kInfinity, -kLargestFloat, -2.0F}) {
      SCOPED_TRACE(::testing::PrintToString(std::pair(static_cast<int>(kind), fill)));
      Start(2, 18, 19, 3, 5);
      AddMask(kind, fill, 18, [](int64_t query, int64_t key) { return key <= query; });
      EXPECT_EQ(Miss(), "");
      // After a cache, with padding that fills the first block of keys.
      Start(1, 5, 110, 3, 5);
      AddMask(kind, fill, 5, [](int64_t query, int64_t key) { return key <= 105 + query; });
      AddMask(kMaskKinds[Below(3)], fill, 1, [](int64_t, int64_t key) { return key >= 70; });
      EXPECT_EQ(Miss(), "");
    }
  }
}

TEST_P(Attention, ABiasForEachHead) {
  Start(3, 17, 21, 4, 4);
  const std::vector bias = Floats(3 * 17 * 21);
  job_.masks = {{.layout = HeadsOf(3, 17, 21, /*interleaves=*/true)}};
  masks_ = {Buffer::CopyOf(bias.data(), bias.size() * sizeof(float))};
  EXPECT_EQ(Miss(), "");
}

// As the formula has it: NaN or zeros under -inf, and the mean of the values under a finite fill.
TEST_P(Attention, FullyMaskedRows) {
  for (const MaskKind kind : kMaskKinds) {
    for (const float fill : {-kInfinity, -kLargestFloat}) {
      for (const bool zeroes_nan : {false, true}) {
        Start(1, 6, zeroes_nan ? 7 : 98, 3, 5);
        job_.zeroes_nan = zeroes_nan;
        AddMask(kind, fill, 6, [](int64_t query, int64_t) { return query % 4 != 1; });
        EXPECT_EQ(Miss(), "") << "kind " << static_cast<int>(kind) << ", fill " << fill;
      }
    }
  }
}

TEST_P(Attention, AQueryDoesNotDependOnTheOthers) {
  constexpr int64_t kQueries = 67;
  constexpr int64_t kDepth = 5;
  Start(1, kQueries, 200, kDepth, kDepth);
  q_[3 * kDepth] = kNan;
  q_[4 * kDepth] = 1e4;
  std::vector<float> all(kQueries * kDepth);
  Attend(job_, all.data());
  EXPECT_TRUE(std::isnan(all[3 * kDepth]));
  for (const int64_t query : {0, 2, 4, 5, 31, 66}) {
    aicpu::Attention alone = job_;
    alone.queries = 1;
    alone.q.offset = query * kDepth;
    Guarded<float> y(kDepth);
    Attend(alone, y.data());
    EXPECT_TRUE(HaveSameBits(y.data(), &all[query * kDepth], kDepth)) << "query " << query;
  }
}

}  // namespace
}  // namespace opserve::testing
