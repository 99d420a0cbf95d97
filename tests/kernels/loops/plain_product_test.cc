#include "kernels/loops/gemm/plain_product.h"

#include <array>

#include "kernels/loops/gemm/thin_products.h"
#include "tests/kernels/loops/loop_test.h"

namespace opserve::testing {
namespace {

using aicpu::MatrixView;

// With a gap after each row, or each column, that must stay as it is.
template <typename T>
class GappedMatrix {
 public:
  template <typename From>
  GappedMatrix(const std::vector<From>& values, int64_t rows, bool is_by_columns, int64_t gap)
      : lines_(is_by_columns ? std::ssize(values) / rows : rows),
        length_(std::ssize(values) / lines_),
        memory_(lines_ * (length_ + gap)),
        view_{memory_.data(), lines_, length_, length_ + gap, 1},
        gaps_(view_.Columns(length_, gap)) {
    std::fill_n(view_.data, lines_ * view_.row_stride, kGap);
    if (is_by_columns) view_ = view_.Transposed();
    const From* value = values.data();
    for (int64_t i = 0; i < view_.rows; ++i) {
      for (int64_t j = 0; j < view_.columns; ++j) view_(i, j) = *value++;
    }
  }

  const MatrixView<T>& view() const { return view_; }

  std::vector<T> Read() const {
    for (int64_t i = 0; i < gaps_.rows * gaps_.columns; ++i) {
      EXPECT_EQ(gaps_(i % lines_, i / lines_), kGap);
    }
    std::vector<T> values(lines_ * length_);
    T* value = values.data();
    for (int64_t i = 0; i < view_.rows; ++i) {
      for (int64_t j = 0; j < view_.columns; ++j) *value++ = view_(i, j);
    }
    return values;
  }

 private:
  static constexpr T kGap = 777;

  int64_t lines_;
  int64_t length_;
  Guarded<T> memory_;
  MatrixView<T> view_;
  MatrixView<T> gaps_;
};

class PlainProducts : public LoopTest {
 protected:
  enum Form { kAByColumns = 1, kBByColumns = 2, kCByColumns = 4, kSubtracts = 8 };

  // Floats for double too: their products are exact, so that the reference is as good as the loop.
  template <typename T>
  auto Operand(int64_t count) {
    if constexpr (std::is_floating_point_v<T>) {
      return Floats(count);
    } else {
      std::vector<T> values(count);
      for (T& value : values) value = static_cast<T>(random_() * 0x9E3779B97F4A7C15);
      return values;
    }
  }

  template <typename T, typename Multiply>
  std::vector<T> Check(Multiply multiply, std::array<int64_t, 3> size, int form) {
    const auto [rows, depth, columns] = size;
    SCOPED_TRACE(::testing::PrintToString(size) + " in form " + std::to_string(form));
    const bool subtracts = form & kSubtracts;
    const auto a = Operand<T>(rows * depth);
    const auto b = Operand<T>(depth * columns);
    auto c = Operand<T>(rows * columns);
    const GappedMatrix<T> left(a, rows, form & kAByColumns, Below(2));
    const GappedMatrix<T> right(b, depth, form & kBByColumns, Below(2));
    const GappedMatrix<T> result(c, rows, form & kCByColumns, Below(2));
    multiply(left.view(), right.view(), result.view(), subtracts);
    std::vector<T> y = result.Read();
    if constexpr (std::is_floating_point_v<T>) {
      // The reference of a double rounds too.
      constexpr double kRounding = std::is_same_v<T, float> ? kFloatRounding : 0x1p-52;
      std::vector sums = FloatProduct(a, b, depth, kRounding);
      for (size_t i = 0; subtracts && i < sums.size(); ++i) {
        sums[i] = {c[i] - sums[i].value,
                   sums[i].error + kRounding * static_cast<double>(depth + 1)};
      }
      EXPECT_EQ(FirstMiss(y.data(), sums), "");
    } else {
      for (int64_t at = 0; at < rows * columns; ++at) {
        const T* const row = &a[at / columns * depth];
        const T* const column = &b[at % columns];
        T sum = 0;
        for (int64_t k = 0; k < depth; ++k) sum += row[k] * column[k * columns];
        c[at] = subtracts ? c[at] - sum : sum;
      }
      EXPECT_EQ(y, c);
    }
    return y;
  }

  template <typename T>
  void Sweep() {
    const auto multiply = aicpu::MultiplyMatrices<T>;
    for (const int64_t columns : kRaggedWidths) {
      for (const int64_t rows : {1, 2, 3, 6, 8, 11}) {
        Check<T>(multiply, {rows, 1 + Below(9), columns}, Below(16));
      }
    }
    // Each reaches a path of its own, in some forms: b streamed or transposed, a copied, and
    // blocks of rows and of the depth.
    constexpr std::array<int64_t, 3> kSizes[] = {
        {3, 33, 145}, {7, 5, 131}, {265, 3, 5}, {3, 385, 5}, {67, 3, 130}};
    for (const auto size : kSizes) {
      for (int form = 0; form < 16; ++form) Check<T>(multiply, size, form);
    }
    for (const int64_t depth : {1, 15, 16, 17, 31, 32, 33, 64, 101}) {
      Check<T>(aicpu::MultiplyByDots<T>, {1 + Below(3), depth, 1 + Below(3)},
               (Below(16) & ~kAByColumns) | kBByColumns);
    }
  }
};

OPSERVE_RUN_ON_EVERY_TARGET(PlainProducts);

TEST_P(PlainProducts, Floats) { Sweep<float>(); }
TEST_P(PlainProducts, Doubles) { Sweep<double>(); }
TEST_P(PlainProducts, Uint32Wraps) { Sweep<uint32_t>(); }
TEST_P(PlainProducts, Uint64Wraps) { Sweep<uint64_t>(); }

TEST_P(PlainProducts, TransposedInSeveralSlabs) {
  Check<float>(aicpu::MultiplyMatrices<float>, {3, 385, 129}, kBByColumns);
}

TEST_P(PlainProducts, DotsAddAlikeOnEveryTarget) {
  const auto dots = [&] {
    random_.seed(2);
    return Check<float>(aicpu::MultiplyByDots<float>, {5, 333, 2}, kBByColumns);
  };
  const std::vector here = dots();
  const ScopedSimdTarget other(GetParam() == targets_.back() ? targets_.front() : targets_.back());
  EXPECT_EQ(dots(), here);
}

}  // namespace
}  // namespace opserve::testing
