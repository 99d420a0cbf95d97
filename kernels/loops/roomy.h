// Arithmetic on single elements in a type with more digits and far more range than their own, in
// which their sums and products neither overflow nor underflow. Slow: for results that need it.
#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>

#include "kernels/loops/dtypes.h"
#include "kernels/loops/simd/convert.h"

namespace aicpu {

static_assert(std::numeric_limits<long double>::max_exponent >= 16384);

template <typename T>
struct RoomyType {
  using Type = std::conditional_t<std::is_same_v<T, double>, long double, double>;
};

template <typename T>
struct RoomyType<std::complex<T>> {
  using Type = std::complex<typename RoomyType<T>::Type>;
};

template <typename T>
using Roomy = RoomyType<T>::Type;

template <typename T>
Roomy<T> ToRoomy(T element) {
  Wide<T> wide = 0;
  Convert(&element, 1, &wide);
  return static_cast<Roomy<T>>(wide);
}

template <typename T>
T FromRoomy(Roomy<T> value) {
  const auto wide = static_cast<Wide<T>>(value);
  T element = {};
  Convert(&wide, 1, &element);
  return element;
}

template <typename T>
bool IsFiniteElement(T element) {
  if constexpr (NarrowFloat<T>) {
    constexpr int kExponentBits = std::is_same_v<T, Float16> ? 0x7C00 : 0x7F80;
    return (static_cast<int>(element) & kExponentBits) != kExponentBits;
  } else if constexpr (ComplexNumber<T>) {
    return std::isfinite(element.real()) && std::isfinite(element.imag());
  } else {
    return std::isfinite(element);
  }
}

// Whether `element` is an infinity or NaN that its roomy computation, `right`, is not.
template <typename T>
bool HasOverflowed(T element, Roomy<T> right) {
  if (IsFiniteElement(element)) return false;
  return !std::isnan(right) && ToRoomy(FromRoomy<T>(right)) != ToRoomy(element);
}

// Replaces an element, or each part of a complex one, only if it has overflowed.
template <typename T>
void MendElement(T& element, Roomy<T> right) {
  if constexpr (ComplexNumber<T>) {
    auto real = element.real();
    auto imag = element.imag();
    MendElement(real, right.real());
    MendElement(imag, right.imag());
    element = {real, imag};
  } else if (HasOverflowed(element, right)) {
    element = FromRoomy<T>(right);
  }
}

// A running sum that carries its rounding error along (Knuth's two-sum). A term never moves its
// value against the term's sign.
template <typename Real>
class CarriedSum {
 public:
  explicit CarriedSum(Real start = 0) : value_(start) {}

  void Add(Real term) {
    term += error_;
    const Real sum = value_ + term;
    const Real taken = sum - value_;
    const Real error = (value_ - (sum - taken)) + (term - taken);
    // Only -0 changes no term, and an infinite sum's error is NaN.
    error_ = error != 0 && std::isfinite(error) ? error : -Real{0};
    value_ = sum;
  }

  Real value() const { return value_; }

 private:
  Real value_;
  Real error_ = -Real{0};
};

}  // namespace aicpu
