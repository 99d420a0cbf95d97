// What loops should give, in double and with a bound on what rounding may add.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/loops/gemm/packed_product.h"

namespace opserve::testing {

inline constexpr double kFloatRounding = 0x1p-24;

struct Bounded {
  // After one more rounding to float.
  Bounded Plus(double term) const;
  Bounded Times(double factor) const;

  double value = 0;
  double error = 0;
};

// A sum of products that may be taken in any order.
class ProductSum {
 public:
  void Add(const float* a, int64_t a_step, const float* b, int64_t b_step, int64_t count);
  Bounded Result(double rounding = kFloatRounding) const;

 private:
  double sum_ = 0;
  double sizes_ = 0;
  int64_t count_ = 0;
};

// These take and give dense matrices.
std::vector<Bounded> FloatProduct(std::span<const float> a, std::span<const float> b, int64_t depth,
                                  double rounding = kFloatRounding);
std::vector<int64_t> ByteProduct(std::span<const uint8_t> a, uint8_t flip,
                                 std::span<const int8_t> b, int64_t depth);

// Describes the first value that is out of its bound; empty if none is. A NaN matches only a NaN.
template <typename T>
std::string FirstMiss(const T* actual, std::span<const Bounded> expected);

// In [-1, 1).
std::vector<float> RandomFloats(int64_t count, std::mt19937& random);

// What a ProductResult does to sums in float, with random operands.
class RandomFinish {
 public:
  enum Step { kOffsets = 1, kScales = 2, kBias = 4, kAddend = 8, kRectifies = 16, kChain = 32 };
  static constexpr int kAll = 63;

  // `steps` is a set of them; higher bits do not count.
  RandomFinish(int steps, int64_t rows, int64_t columns, std::mt19937& random);
  RandomFinish(const RandomFinish&) = delete;
  RandomFinish& operator=(const RandomFinish&) = delete;

  aicpu::ProductResult Into(void* y);
  std::vector<Bounded> Applied(std::vector<Bounded> sums) const;

 private:
  const int steps_;
  const int64_t columns_;
  const std::vector<float> offsets_, scales_, bias_, addend_, subtrahend_;
  aicpu::Chain chain_;
  std::vector<const float*> chain_operands_;
};

// For a dense matrix.
aicpu::ChainOperand DenseOperand(int64_t rows, int64_t columns);

}  // namespace opserve::testing
