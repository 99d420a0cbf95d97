#include "tests/kernels/loops/references.h"

#include <cmath>
#include <sstream>

namespace opserve::testing {

Bounded Bounded::Plus(double term) const {
  return {value + term, error + kFloatRounding * (std::abs(value + term) + error)};
}

Bounded Bounded::Times(double factor) const {
  return Bounded{value * factor, error * std::abs(factor)}.Plus(0);
}

void ProductSum::Add(const float* a, int64_t a_step, const float* b, int64_t b_step,
                     int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    const double product = double{a[k * a_step]} * b[k * b_step];
    sum_ += product;
    sizes_ += std::abs(product);
  }
  count_ += count;
}

Bounded ProductSum::Result(double rounding) const {
  return {sum_, static_cast<double>(count_ + 1) * rounding * sizes_};
}

std::vector<Bounded> FloatProduct(std::span<const float> a, std::span<const float> b, int64_t depth,
                                  double rounding) {
  const int64_t columns = std::ssize(b) / depth;
  std::vector<Bounded> sums(std::ssize(a) / depth * columns);
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    ProductSum sum;
    sum.Add(&a[at / columns * depth], 1, &b[at % columns], columns, depth);
    sums[at] = sum.Result(rounding);
  }
  return sums;
}

std::vector<int64_t> ByteProduct(std::span<const uint8_t> a, uint8_t flip,
                                 std::span<const int8_t> b, int64_t depth) {
  const int64_t columns = std::ssize(b) / depth;
  std::vector<int64_t> sums(std::ssize(a) / depth * columns);
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    const uint8_t* const row = &a[at / columns * depth];
    const int8_t* const column = &b[at % columns];
    for (int64_t k = 0; k < depth; ++k) sums[at] += (row[k] ^ flip) * column[k * columns];
  }
  return sums;
}

template <typename T>
std::string FirstMiss(const T* actual, std::span<const Bounded> expected) {
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto [value, error] = expected[i];
    const double given = actual[i];
    if (given == value || (std::isnan(given) && std::isnan(value))) continue;
    if (std::isfinite(value) && std::abs(given - value) <= error) continue;
    std::ostringstream miss;
    miss.precision(10);
    miss << "element " << i << " is " << given << ", not " << value << " +- " << error;
    return miss.str();
  }
  return "";
}

template std::string FirstMiss(const float*, std::span<const Bounded>);
template std::string FirstMiss(const double*, std::span<const Bounded>);
template std::string FirstMiss(const int32_t*, std::span<const Bounded>);

std::vector<float> RandomFloats(int64_t count, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() >> 8) * 0x1p-23F - 1;
  return values;
}

aicpu::ChainOperand DenseOperand(int64_t rows, int64_t columns) {
  aicpu::ChainOperand operand = {.row_stride = columns};
  operand.rows.AddOuter(rows, columns);
  return operand;
}

RandomFinish::RandomFinish(int steps, int64_t rows, int64_t columns, std::mt19937& random)
    : steps_(steps),
      columns_(columns),
      offsets_(RandomFloats(columns, random)),
      scales_(RandomFloats(columns, random)),
      bias_(RandomFloats(columns, random)),
      addend_(RandomFloats(steps & kAddend ? rows * columns : 0, random)),
      subtrahend_(RandomFloats(steps & kChain ? rows * columns : 0, random)),
      // It shows if this is done twice.
      chain_{columns, {2, DenseOperand(rows, columns)}, {{aicpu::ChainOp::kSub, 0, 1}}} {}

aicpu::ProductResult RandomFinish::Into(void* y) {
  chain_operands_ = {static_cast<float*>(y), subtrahend_.data()};
  return {.data = y,
          .columns = columns_,
          .offsets = steps_ & kOffsets ? offsets_.data() : nullptr,
          .scales = steps_ & kScales ? scales_.data() : nullptr,
          .bias = steps_ & kBias ? bias_.data() : nullptr,
          .addend = steps_ & kAddend ? addend_.data() : nullptr,
          .rectifies = (steps_ & kRectifies) != 0,
          .chain = steps_ & kChain ? &chain_ : nullptr,
          .chain_operands = chain_operands_};
}

std::vector<Bounded> RandomFinish::Applied(std::vector<Bounded> sums) const {
  for (size_t at = 0; at < sums.size(); ++at) {
    Bounded& y = sums[at];
    const size_t column = at % columns_;
    if (steps_ & kOffsets) y = y.Plus(offsets_[column]);
    if (steps_ & kScales) y = y.Times(scales_[column]);
    if (steps_ & kBias) y = y.Plus(bias_[column]);
    if (steps_ & kAddend) y = y.Plus(addend_[at]);
    if (steps_ & kRectifies && y.value < 0) y.value = 0;
    if (steps_ & kChain) y = y.Plus(-subtrahend_[at]);
  }
  return sums;
}

}  // namespace opserve::testing
