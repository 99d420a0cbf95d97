#include <cmath>

#include "tests/kernels/loops/loop_test.h"

namespace opserve::testing {
namespace {

using aicpu::Factors;
using aicpu::MatrixView;
using aicpu::PackedMatrix;

struct ProductSize {
  std::string Name() const { return ::testing::PrintToString(std::tuple(rows, depth, columns)); }

  int64_t rows;
  int64_t depth;
  int64_t columns;
};

std::vector<ProductSize> SizesAroundCuts(Factors factors) {
  std::vector<ProductSize> sizes;
  for (const int64_t columns : kRaggedWidths) {
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 13}) {
      sizes.push_back({rows, 1 + std::ssize(sizes) % 23, columns});
    }
  }
  const int64_t slab = 768 * (4 / aicpu::CountWords(factors, 4));
  // Slabs, blocks of rows, and bands of panels.
  sizes.insert(sizes.end(), {{7, slab - 1, 3},
                             {3, slab, 16},
                             {7, slab + 1, 19},
                             {2, 2 * slab + 1, 65},
                             {264, 3, 5},
                             {265, 5, 17},
                             {50, 4, 129},
                             {5, 9, 513}});
  return sizes;
}

std::vector<float> RoundedToBfloat16(std::vector<float> values) {
  for (float& value : values) {
    int exponent = 0;
    const float fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
  }
  return values;
}

class PackedProducts : public LoopTest {
 protected:
  // Half of the time from a transposed copy.
  template <typename T>
  PackedMatrix Pack(const std::vector<T>& b, int64_t columns, Factors factors) {
    auto view = MatrixView<const T>::ByRows(b.data(), std::ssize(b) / columns, columns);
    std::vector<T> copy(Below(2) * b.size());
    for (size_t i = 0; i < copy.size(); ++i) copy[i % columns * view.rows + i / columns] = b[i];
    if (!copy.empty()) view = {copy.data(), view.rows, columns, 1, view.rows};
    return PackedMatrix::Pack<T>({&view, 1}, factors, memory_, SomeWorkers()).value();
  }

  void MultiplyWords(const void* a, int64_t rows, const PackedMatrix& b,
                     const aicpu::ProductResult& result) {
    const aicpu::DenseRows left(a, rows, b.depth() * PackedMatrix::kWordBytes);
    const aicpu::PackedProduct product = {&left, &b, &result};
    EXPECT_TRUE(Multiply(SomeWorkers(), {&product, 1}));
  }

  void MultiplyFloats(const float* a, ProductSize size, const PackedMatrix& b,
                      const aicpu::ProductResult& result) {
    if (b.factors() == Factors::kFloat) return MultiplyWords(a, size.rows, b, result);
    Guarded<int32_t> words(size.rows * b.depth());
    ConvertRows(MatrixView<const float>::ByRows(a, size.rows, size.depth),
                reinterpret_cast<std::byte*>(words.data()));
    MultiplyWords(words.data(), size.rows, b, result);
  }

  void MultiplyBytes(const std::vector<uint8_t>& a, uint8_t flip, const std::vector<int8_t>& b,
                     ProductSize size, Factors factors, const aicpu::ProductResult& result) {
    Guarded<int32_t> words(size.rows * CountWords(factors, size.depth));
    ConvertRows(MatrixView<const uint8_t>::ByRows(a.data(), size.rows, size.depth), flip, factors,
                reinterpret_cast<std::byte*>(words.data()));
    MultiplyWords(words.data(), size.rows, Pack(b, size.columns, factors), result);
  }

  template <typename T>
  std::vector<T> Integers(int64_t count, int lowest, int highest) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(lowest + Below(highest - lowest + 1));
    return values;
  }

  void SweepFloats(Factors factors) {
    if (FindStripKernel(factors) == nullptr) GTEST_SKIP() << "no such instructions";
    for (const ProductSize size : SizesAroundCuts(factors)) {
      const int steps = size.depth > 100 ? RandomFinish::kAll : Below(64);
      SCOPED_TRACE(size.Name() + ", finish " + std::to_string(steps));
      const std::vector a = Floats(size.rows * size.depth);
      const std::vector b = Floats(size.depth * size.columns);
      RandomFinish finish(steps, size.rows, size.columns, random_);
      Guarded<float> y(size.rows * size.columns);
      MultiplyFloats(a.data(), size, Pack(b, size.columns, factors), finish.Into(y.data()));
      const std::vector sums =
          factors == Factors::kFloat
              ? FloatProduct(a, b, size.depth)
              : FloatProduct(RoundedToBfloat16(a), RoundedToBfloat16(b), size.depth);
      ASSERT_EQ(FirstMiss(y.data(), finish.Applied(sums)), "");
    }
  }

  void SweepBytes(Factors factors) {
    if (FindStripKernel(factors) == nullptr) GTEST_SKIP() << "no such instructions";
    const int most = factors == Factors::kSmallBytes ? 64 : 127;
    for (const ProductSize size : SizesAroundCuts(factors)) {
      const auto [rows, depth, columns] = size;
      const bool has_offsets = Below(2) == 0;
      const bool has_terms = Below(2) == 0;
      const bool converts = Below(2) == 0;
      const int steps =
          converts ? (Below(64) & ~RandomFinish::kOffsets) | RandomFinish::kScales : 0;
      SCOPED_TRACE(size.Name() + ", finish " + std::to_string(steps));
      const uint8_t flip = Below(2) * 128;
      const auto a = Integers<uint8_t>(rows * depth, 0, 255);
      const auto b = Integers<int8_t>(depth * columns, -(most + 1) / 2 * 2, most);
      const auto offsets = Integers<int32_t>(columns, -99999, 99999);
      const auto terms = Integers<int32_t>(rows, -999, 999);
      const auto term_factors = Integers<int32_t>(columns, -999, 999);
      RandomFinish finish(steps, rows, columns, random_);
      Guarded<int32_t> y(rows * columns);
      aicpu::ProductResult result = finish.Into(y.data());
      if (has_offsets) result.offsets = offsets.data();
      if (has_terms) result.row_terms = terms.data();
      if (has_terms) result.term_factors = term_factors.data();
      MultiplyBytes(a, flip, b, size, factors, result);

      std::vector<Bounded> sums;
      for (int64_t sum : ByteProduct(a, flip, b, depth)) {
        const size_t column = sums.size() % columns;
        if (has_offsets) sum += offsets[column];
        if (has_terms) sum += terms[sums.size() / columns] * term_factors[column];
        const Bounded exact = {static_cast<double>(sum)};
        sums.push_back(converts ? exact.Plus(0) : exact);
      }
      ASSERT_EQ(converts ? FirstMiss(static_cast<float*>(result.data), finish.Applied(sums))
                         : FirstMiss(y.data(), sums),
                "");
    }
  }
};

OPSERVE_RUN_ON_EVERY_TARGET(PackedProducts);

TEST_P(PackedProducts, Floats) { SweepFloats(Factors::kFloat); }
TEST_P(PackedProducts, Bfloat16Pairs) { SweepFloats(Factors::kBfloat16Pair); }
TEST_P(PackedProducts, Int16Pairs) { SweepBytes(Factors::kInt16Pair); }
TEST_P(PackedProducts, SmallBytes) { SweepBytes(Factors::kSmallBytes); }
TEST_P(PackedProducts, Bytes) { SweepBytes(Factors::kBytes); }

// 255 times a pair whose sizes add up to 129 is beyond int16, where vpmaddubsw saturates.
TEST_P(PackedProducts, ExtremeBytesAreExact) {
  constexpr ProductSize kSize = {7, 11, 17};
  const std::vector<uint8_t> a(kSize.rows * kSize.depth, 255);
  const std::pair<int8_t, int8_t> pairs[] = {{64, 64},   {-64, -64}, {127, 1},   {-128, 0},
                                             {65, 64},   {-64, -65}, {127, 127}, {-128, -128},
                                             {-128, -1}, {127, -128}};
  for (const auto& [first, second] : pairs) {
    for (const int64_t row : {0, 8}) {
      std::vector<int8_t> b(kSize.depth * kSize.columns, -64);
      b[(row + 1) * kSize.columns - 1] = first;
      b[(row + 2) * kSize.columns - 1] = second;
      const bool is_small = std::abs(first) + std::abs(second) <= 128;
      const Factors chosen =
          ChooseFactors(MatrixView<const int8_t>::ByRows(b.data(), kSize.depth, kSize.columns));
      for (const Factors factors :
           {chosen, Factors::kInt16Pair, is_small ? Factors::kSmallBytes : Factors::kBytes}) {
        if (factors != chosen && FindStripKernel(factors) == nullptr) continue;
        std::vector<int32_t> y(kSize.rows * kSize.columns);
        MultiplyBytes(a, 0, b, kSize, factors, {y.data(), kSize.columns});
        EXPECT_TRUE(std::ranges::equal(y, ByteProduct(a, 0, b, kSize.depth)))
            << +first << " and " << +second << " as factors " << static_cast<int>(factors);
      }
      if (is_small && FindStripKernel(Factors::kSmallBytes) != nullptr) {
        EXPECT_NE(chosen, Factors::kInt16Pair);
      }
    }
  }
}

TEST_P(PackedProducts, SumRowsOfFlippedBytes) {
  const std::vector<uint8_t> a = {255, 128, 0, 127, 127, 1};
  std::vector<uint32_t> sums(2);
  SumRows(MatrixView<const uint8_t>::ByRows(a.data(), 2, 3), 128, sums.data());
  EXPECT_EQ(sums, (std::vector<uint32_t>{127 + 0 + 128, 255 + 255 + 129}));
}

TEST_P(PackedProducts, ARowDoesNotDependOnTheOthers) {
  constexpr int64_t kRows = 15;
  constexpr int64_t kDepth = 1543;
  constexpr int64_t kColumns = 19;
  std::vector a = Floats(kRows * kDepth);
  // These send their neighbors down the careful path too.
  std::fill_n(&a[2 * kDepth], kDepth, kLargestFloat);
  a[9 * kDepth] = kNan;
  for (const Factors factors : {Factors::kFloat, Factors::kBfloat16Pair}) {
    if (FindStripKernel(factors) == nullptr) continue;
    const PackedMatrix b = Pack(Floats(kDepth * kColumns), kColumns, factors);
    const std::vector bias = Floats(kColumns);
    const auto rows_from = [&](int64_t first, int64_t count) {
      std::vector<float> y(count * kColumns);
      MultiplyFloats(&a[first * kDepth], {count, kDepth, kColumns}, b,
                     {.data = y.data(), .columns = kColumns, .bias = bias.data()});
      return y;
    };
    const std::vector all = rows_from(0, kRows);
    for (const auto& [first, count] : {std::pair(0, 1), {2, 1}, {3, 6}, {10, 5}, {13, 2}}) {
      EXPECT_TRUE(
          HaveSameBits(rows_from(first, count).data(), &all[first * kColumns], count * kColumns))
          << count << " rows from " << first;
    }
  }
}

TEST_P(PackedProducts, AnOverflowOnTheWaySpoilsNoSum) {
  constexpr float kHuge = 0x1p127F;
  const std::vector<float> a = {kHuge, kHuge, -kHuge, kHuge, kHuge, kHuge, 1, 2, 3, kNan, 0, 0};
  const float scale = 0.5;
  Guarded<float> y(4);
  MultiplyWords(a.data(), 4, Pack(std::vector<float>(3, 1), 1, Factors::kFloat),
                {.data = y.data(), .columns = 1, .scales = &scale, .rectifies = true});
  EXPECT_EQ(FirstMiss(y.data(), std::vector<Bounded>{{kHuge / 2}, {kInfinity}, {3}, {kNan}}), "");
}

}  // namespace
}  // namespace opserve::testing
