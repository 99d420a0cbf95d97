// Real and complex numbers with their binary exponents taken apart.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

namespace aicpu {

// Cheaper than a complex number's modulus, and cannot overflow.
template <typename T>
auto LargestPart(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(value);
  } else {
    return std::max(std::abs(value.real()), std::abs(value.imag()));
  }
}

template <typename T>
using RealOf = decltype(LargestPart(T()));

// Unlike the * of std::complex, this makes no call to recover infinities, and so vectorizes.
template <typename T>
T PlainProduct(T a, T b) {
  return a * b;
}

template <typename T>
std::complex<T> PlainProduct(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <typename T>
T TimesPowerOfTwo(T value, int64_t exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::scalbln(value, exponent);
  } else {
    return {std::scalbln(value.real(), exponent), std::scalbln(value.imag(), exponent)};
  }
}

// Numbers between these can be multiplied and divided a few times, even in float32.
inline constexpr float kLeastOrdinary = 0x1p-24F;
inline constexpr float kMostOrdinary = 0x1p24F;

// A product that keeps its binary exponent apart, so that only the result can leave the range.
template <typename T>
class ScaledProduct {
 public:
  void MultiplyBy(T factor) {
    fraction_ = TakeExponent(PlainProduct(fraction_, TakeExponent(factor)));
  }
  void MultiplyBy(const ScaledProduct& other) {
    MultiplyBy(other.fraction_);
    MultiplyByPowerOfTwo(other.exponent_);
  }
  void MultiplyByPowerOfTwo(int64_t exponent) { exponent_ += exponent; }

  static ScaledProduct Of(T factor) {
    ScaledProduct product;
    product.fraction_ = product.TakeExponent(factor);
    return product;
  }

  T Value() const { return exponent_ == 0 ? fraction_ : TimesPowerOfTwo(fraction_, exponent_); }

 private:
  // Leaves a number that is safe to multiply by another such.
  T TakeExponent(T value) {
    const auto size = LargestPart(value);
    if ((size >= kLeastOrdinary && size <= kMostOrdinary) || size == 0 || !std::isfinite(size)) {
      return value;
    }
    const int exponent = std::ilogb(size);
    exponent_ += exponent;
    return TimesPowerOfTwo(value, -exponent);
  }

  T fraction_ = 1;
  int64_t exponent_ = 0;
};

}  // namespace aicpu
