// The unary math operators, by way of the C library, and the error bounds that they state.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string_view>

namespace opserve::testing {

enum class Parity { kNone, kOdd, kEven };

template <typename T>
struct UnaryMathOp {
  std::string_view op_type;
  double max_ulps;
  T (*reference)(T);
  Parity parity = Parity::kNone;
};

// x * gate, where the gate closes faster than x grows.
template <typename T>
T Gated(T x, T gate) {
  return gate == 0 ? std::copysign(gate, x) : x * gate;
}

template <typename T>
inline constexpr auto kUnaryMathOps = std::to_array<UnaryMathOp<T>>({
    {"Acos", 4, [](T x) { return std::acos(x); }},
    {"Asin", 4, [](T x) { return std::asin(x); }, Parity::kOdd},
    {"Atan", 4, [](T x) { return std::atan(x); }, Parity::kOdd},
    {"Cos", 4, [](T x) { return std::cos(x); }, Parity::kEven},
    {"Sin", 4, [](T x) { return std::sin(x); }, Parity::kOdd},
    {"Tan", 4, [](T x) { return std::tan(x); }, Parity::kOdd},
    {"Tanh", 4, [](T x) { return std::tanh(x); }, Parity::kOdd},
    {"Erf", 4, [](T x) { return std::erf(x); }, Parity::kOdd},
    {"Exp", 4, [](T x) { return std::exp(x); }},
    {"Expm1", 4, [](T x) { return std::expm1(x); }},
    {"Log", 4, [](T x) { return std::log(x); }},
    {"Log1p", 4, [](T x) { return std::log1p(x); }},
    {"Sqrt", 0.5, [](T x) { return std::sqrt(x); }},
    {"Rsqrt", 2, [](T x) { return 1 / std::sqrt(x); }},
    {"Reciprocal", 0.5, [](T x) { return 1 / x; }, Parity::kOdd},
    {"Sigmoid", 4, [](T x) { return 1 / (1 + std::exp(-x)); }},
    {"Swish", 6, [](T x) { return Gated(x, 1 / (1 + std::exp(-x))); }},
    {"Softplus", 4, [](T x) { return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x))); }},
    {"Gelu", 8, [](T x) { return Gated(x, std::erfc(-x / std::numbers::sqrt2_v<T>) / 2); }},
});

}  // namespace opserve::testing
