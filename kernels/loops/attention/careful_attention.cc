#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/loops/attention/attention.h"

namespace aicpu {
namespace {

float ScoreOf(const Attention& attention, const AttentionData& data, int64_t head, int64_t query,
              int64_t key) {
  const auto q = attention.q.In(data.q, head, attention.queries, attention.depth);
  const auto k = attention.k.In(data.k, head, attention.depth, attention.keys);
  double product = 0;
  for (int64_t i = 0; i < attention.depth; ++i) product += double{q(query, i)} * k(i, key);
  auto score = static_cast<float>(product * attention.scale);
  for (size_t i = 0; i < data.masks.size(); ++i) {
    const ScoreMask& mask = attention.masks[i];
    const auto at = [&](const auto* values) {
      return mask.layout.In(values, head, attention.queries, attention.keys)(query, key);
    };
    if (mask.kind == ScoreMask::Kind::kAdds) {
      score += at(static_cast<const float*>(data.masks[i]));
    } else if ((at(static_cast<const uint8_t*>(data.masks[i])) != 0) !=
               (mask.kind == ScoreMask::Kind::kKeepsIfTrue)) {
      score = mask.fill;
    }
  }
  return score;
}

}  // namespace

void AttendWithCare(const Attention& attention, const AttentionData& data, int64_t head,
                    int64_t query) {
  double largest = -std::numeric_limits<double>::infinity();
  bool has_nan = false;
  for (int64_t key = 0; key < attention.keys; ++key) {
    const double score = ScoreOf(attention, data, head, query, key);
    has_nan |= std::isnan(score);
    largest = std::max(largest, score);
  }
  const bool is_defined = !has_nan && std::isfinite(largest);
  const float otherwise = attention.zeroes_nan ? 0 : std::numeric_limits<float>::quiet_NaN();

  const auto v = attention.v.In(data.v, head, attention.keys, attention.value_depth);
  std::vector<double> sums(v.columns);
  double total = 0;
  for (int64_t key = 0; key < attention.keys; ++key) {
    const float weight =
        is_defined
            ? static_cast<float>(std::exp(ScoreOf(attention, data, head, query, key) - largest))
            : otherwise;
    total += weight;
    for (int64_t j = 0; j < v.columns; ++j) sums[j] += double{weight} * v(key, j);
  }
  const auto y = attention.y.In(data.y, head, attention.queries, v.columns);
  for (int64_t j = 0; j < v.columns; ++j) {
    y(query, j) = static_cast<float>(is_defined ? sums[j] / total : sums[j]);
  }
}

}  // namespace aicpu
