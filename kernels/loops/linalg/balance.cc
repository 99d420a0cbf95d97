// The scales are the dual solution of an assignment problem, that of the n elements with the
// largest product. The Hungarian method matches one row after another, along a shortest path.
#include "kernels/loops/linalg/balance.h"

#include <algorithm>

#include "kernels/loops/blocks.h"

namespace aicpu {
namespace {

class Balancer {
 public:
  Balancer(const CpuKernelContext& ctx, const MatrixView<int16_t>& exponents, int64_t* of_rows,
           int64_t* of_columns, int64_t* work)
      : ctx_(ctx),
        exponents_(exponents),
        order_(exponents.rows),
        of_rows_(of_rows),
        of_columns_(of_columns),
        row_of_(work),
        slack_(work + order_),
        previous_(work + 2 * order_),
        is_reached_(work + 3 * order_) {}

  bool Run() const {
    std::fill_n(row_of_, order_, kNone);
    std::fill_n(of_columns_, order_, 2 * kExponentOfZero);
    const bool has_started = ForEachUntilCancelled(ctx_, order_, order_, [&](int64_t i) {
      const int16_t* row = &exponents_(i, 0);
      of_rows_[i] = *std::max_element(row, row + order_);
      for (int64_t j = 0; j < order_; ++j) {
        if (row[j] == kExponentOfZero) continue;
        of_columns_[j] = std::max(of_columns_[j], row[j] - of_rows_[i]);
      }
    });
    for (int64_t i = 0; has_started && i < order_; ++i) {
      if (!Match(i)) return false;
    }
    return has_started;
  }

 private:
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kOutOfReach = INT64_MAX;

  bool Match(int64_t new_row) const {
    std::fill_n(slack_, order_, kOutOfReach);
    std::fill_n(is_reached_, order_, 0);
    int64_t column = kNone;
    for (int64_t row = new_row; row != kNone; row = row_of_[column]) {
      if (order_ > 256 && CpuKernelUtils::IsCancelled(ctx_)) return false;
      column = NearestColumn(row, column);
      if (slack_[column] == kOutOfReach) return false;
      Rescale(new_row, slack_[column]);
      is_reached_[column] = 1;
    }
    for (; column != kNone; column = previous_[column]) {
      row_of_[column] = previous_[column] == kNone ? new_row : row_of_[previous_[column]];
    }
    return true;
  }

  // Extends the paths by `row`, which was reached through the column `via`.
  int64_t NearestColumn(int64_t row, int64_t via) const {
    int64_t nearest = kNone;
    for (int64_t j = 0; j < order_; ++j) {
      if (is_reached_[j] != 0) continue;
      const int64_t slack = of_rows_[row] + of_columns_[j] - exponents_(row, j);
      if (exponents_(row, j) != kExponentOfZero && slack < slack_[j]) {
        slack_[j] = slack;
        previous_[j] = via;
      }
      // A free column ends the search, and ties are common.
      if (nearest == kNone || slack_[j] < slack_[nearest] ||
          (slack_[j] == slack_[nearest] && row_of_[j] == kNone)) {
        nearest = j;
      }
    }
    return nearest;
  }

  // Brings all columns that are not yet reached nearer by `step`.
  void Rescale(int64_t new_row, int64_t step) const {
    of_rows_[new_row] -= step;
    for (int64_t j = 0; step != 0 && j < order_; ++j) {
      if (is_reached_[j] != 0) {
        of_rows_[row_of_[j]] -= step;
        of_columns_[j] += step;
      } else if (slack_[j] != kOutOfReach) {
        slack_[j] -= step;
      }
    }
  }

  const CpuKernelContext& ctx_;
  const MatrixView<int16_t> exponents_;
  const int64_t order_;
  int64_t* const of_rows_;
  int64_t* const of_columns_;
  int64_t* const row_of_;  // These four have a value for each column.
  int64_t* const slack_;
  int64_t* const previous_;
  int64_t* const is_reached_;
};

}  // namespace

bool FindBalance(const CpuKernelContext& ctx, const MatrixView<int16_t>& exponents,
                 int64_t* of_rows, int64_t* of_columns, int64_t* work) {
  return Balancer(ctx, exponents, of_rows, of_columns, work).Run();
}

}  // namespace aicpu
