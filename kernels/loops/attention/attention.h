// softmax(scale q k^T, masked) v, for many heads that are read and written where they lie.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/gemm/matrix_view.h"
#include "kernels/loops/workers.h"

namespace aicpu {

// Where each head's matrix lies in some memory, in elements.
struct HeadLayout {
  template <typename T>
  MatrixView<T> In(T* data, int64_t head, int64_t rows, int64_t columns) const {
    return {data + offset + heads.OffsetOf(head), rows, columns, row_stride, column_stride};
  }

  StridedAxes heads = {};
  int64_t offset = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// A matrix with a row for each query and a column for each key.
struct ScoreMask {
  enum class Kind { kAdds, kKeepsIfTrue, kKeepsIfFalse };  // Floats, or else bools.

  Kind kind = Kind::kAdds;
  float fill = 0;  // For a score that is not kept.
  HeadLayout layout = {};
};

// No size is 0.
struct Attention {
  int64_t heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadLayout q = {};  // [queries, depth]
  HeadLayout k = {};  // [depth, keys]
  HeadLayout v = {};  // [keys, value_depth]
  HeadLayout y = {};  // [queries, value_depth], with dense rows
  float scale = 1;
  std::vector<ScoreMask> masks = {};
  bool zeroes_nan = false;  // Whether a probability that is NaN counts as 0.
};

struct AttentionData {
  const float* q;
  const float* k;
  const float* v;
  std::span<const void* const> masks;
  float* y;
};

// Returns false if the workers stopped.
bool Attend(const Workers& workers, const Attention& attention, const AttentionData& data);

// One query's result by the plain formula, which also knows what infinities and NaN lead to.
void AttendWithCare(const Attention& attention, const AttentionData& data, int64_t head,
                    int64_t query);

}  // namespace aicpu
