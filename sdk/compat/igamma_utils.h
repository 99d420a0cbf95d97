// The gamma function's relatives, for one element. All are computed in double, by Eigen.
#pragma once

#include <unsupported/Eigen/SpecialFunctions>

#include "eigen_tensor.h"
#include "kernel_util.h"

namespace aicpu {

template <typename T>
T Lgamma(const T& x) {
  return static_cast<T>(Eigen::numext::lgamma(static_cast<double>(x)));
}

template <typename T>
T Digamma(const T& x) {
  return static_cast<T>(Eigen::numext::digamma(static_cast<double>(x)));
}

// The regularized lower incomplete gamma function, P(a, x).
template <typename T>
T IgammaSingle(const T& a, const T& x) {
  return static_cast<T>(Eigen::numext::igamma(static_cast<double>(a), static_cast<double>(x)));
}

// The upper one, 1 - P(a, x).
template <typename T>
T IgammacSingle(const T& a, const T& x) {
  return static_cast<T>(Eigen::numext::igammac(static_cast<double>(a), static_cast<double>(x)));
}

// The derivative of P(a, x) with respect to a.
template <typename T>
T IgammaGradASingle(const T& a, const T& x) {
  return static_cast<T>(
      Eigen::numext::igamma_der_a(static_cast<double>(a), static_cast<double>(x)));
}

}  // namespace aicpu
