#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ops/math/elementary.cc"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/loops/elementwise/map-inl.h"
#include "kernels/loops/simd/exponential-inl.h"
#include "kernels/loops/simd/math_functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace aicpu::HWY_NAMESPACE {
namespace {

using FloatVector = hn::Vec<WideTag<float>>;
using DoubleVector = hn::Vec<WideTag<double>>;

struct ArcCosine {
  // A minimax fit of (acos(a) / sqrt(1 - a) - pi / 2) / a on [0, 1].
  static constexpr std::array kFit = {-0.00151203549F, 0.00757206883F, -0.0183791071F, 0.031818606F,
                                      -0.0505217649F,  0.0890428349F,  -0.214603454F};

  FloatVector operator()(WideTag<float> d, FloatVector x) const {
    constexpr float kPi = std::numbers::pi_v<float>;
    const FloatVector a = hn::Abs(x);
    const FloatVector fit = PolynomialInHalves(d, a, hn::Mul(x, x), kFit);
    const FloatVector root = hn::Sqrt(hn::Sub(hn::Set(d, 1), a));
    // acos(-a) = pi - acos(a).
    const auto is_negative = hn::Lt(x, hn::Zero(d));
    return hn::MulAdd(hn::MulAdd(fit, a, hn::Set(d, kPi / 2)),
                      hn::Xor(root, hn::IfThenElseZero(is_negative, hn::SignBit(d))),
                      hn::IfThenElseZero(is_negative, hn::Set(d, kPi)));
  }

  // Highway promises nothing outside [-1, 1].
  DoubleVector operator()(WideTag<double> d, DoubleVector x) const {
    return hn::IfThenElse(hn::Le(hn::Abs(x), hn::Set(d, 1)), hn::Acos(d, x), hn::NaN(d));
  }
};

struct ErrorFunction {
  // Minimax fits: of erf(x) / x - 1 in x^2, up to 1; and of log(1 - erf(1 + t)), for t up to 3.
  static constexpr std::array kNear = {-0.000563121634F, 0.00491748378F, -0.0267112274F,
                                       0.112801753F,     -0.37612325F,   0.128379121F};
  static constexpr std::array kFar = {-0.00116298895F, 0.0090633966F, -0.0410626829F,
                                      -0.843212962F,   -2.63896036F,  -1.84960556F};

  FloatVector operator()(WideTag<float> d, FloatVector x) const {
    const FloatVector one = hn::Set(d, 1);
    const FloatVector near = hn::MulAdd(Polynomial(d, hn::Mul(x, x), kNear), x, x);
    const auto is_far = hn::Gt(hn::Abs(x), one);
    if (hn::AllFalse(d, is_far)) return near;
    const FloatVector t = hn::Sub(hn::Min(hn::Abs(x), hn::Set(d, 4)), one);
    const FloatVector tail = ExpOfNonPositive(d, PolynomialInHalves(d, t, hn::Mul(t, t), kFar));
    return hn::IfThenElse(is_far, hn::Xor(hn::Sub(one, tail), hn::And(x, hn::SignBit(d))), near);
  }

  DoubleVector operator()(WideTag<double> /*d*/, DoubleVector x) const { return sleef::Erf(x); }
};

// Takes the two overloads of a function in namespace sleef.
template <FloatVector (*kOnFloats)(FloatVector), DoubleVector (*kOnDoubles)(DoubleVector)>
struct SleefFormula {
  FloatVector operator()(WideTag<float> /*d*/, FloatVector x) const { return kOnFloats(x); }
  DoubleVector operator()(WideTag<double> /*d*/, DoubleVector x) const { return kOnDoubles(x); }
};

struct LogOfOnePlus {
  template <class D, class V>
  V operator()(D d, V x) const {
    const V y = sleef::Log1p(x);
    const auto is_huge = hn::Gt(x, hn::Set(d, 0x1p100));
    return hn::AllFalse(d, is_huge) ? y : hn::IfThenElse(is_huge, sleef::Log(x), y);
  }
};

struct NaturalExponential {
  template <class D, class V>
  V operator()(D d, V x) const {
    return FullRangeExp(d, x);
  }
};

// The attributes of Exp and Log.
struct BaseAndLine {
  explicit BaseAndLine(const CpuKernelContext& ctx)
      : base(ctx.GetAttr("base")->GetFloat()),
        scale(ctx.GetAttr("scale")->GetFloat()),
        shift(ctx.GetAttr("shift")->GetFloat()) {}

  bool AreDefaults() const { return base == -1 && scale == 1 && shift == 0; }
  long double LogOfBase() const {
    return base == -1 ? 1 : std::log(static_cast<long double>(base));
  }

  // scale * x + shift.
  template <class D, class V>
  HWY_INLINE Unrounded<D> At(D d, V x) const {
    const Unrounded<D> product = UnroundedProduct(d, x, hn::Set(d, scale));
    const Unrounded<D> sum = UnroundedSum(d, product.value, hn::Set(d, shift));
    const V rest = hn::Add(sum.rest, product.rest);
    return UnroundedSum(d, sum.value, hn::IfThenElseZero(hn::IsFinite(rest), rest));
  }

  float base;
  float scale;
  float shift;
};

class PowerOfLine {
 public:
  explicit PowerOfLine(const BaseAndLine& line) : line_(line) {
    const long double log_of_base = line.LogOfBase();
    log_high_ = static_cast<double>(log_of_base);
    log_low_ = static_cast<double>(log_of_base - log_high_);
    // Otherwise a line that overflows would make a power of 1 NaN.
    if (line.base == 1) line_.scale = 0;
  }

  template <class D, class V>
  V operator()(D d, V x) const {
    using T = hn::TFromD<D>;
    const auto high = static_cast<T>(log_high_);
    const auto low = static_cast<T>(log_high_ - high + log_low_);
    const Unrounded<D> line = line_.At(d, x);
    Unrounded<D> exponent = UnroundedProduct(d, line.value, hn::Set(d, high));
    exponent.rest = hn::MulAdd(line.value, hn::Set(d, low), exponent.rest);
    exponent.rest = hn::MulAdd(line.rest, hn::Set(d, high), exponent.rest);
    return Exponential<D>(d, exponent).Value();
  }

 private:
  BaseAndLine line_;
  double log_high_;
  double log_low_;
};

// By way of base 2, whose powers then have exact logarithms.
class LogOfLine {
 public:
  explicit LogOfLine(const BaseAndLine& line)
      : line_(line),
        log_of_two_(static_cast<double>(std::numbers::ln2_v<long double> / line.LogOfBase())) {}

  template <class D, class V>
  V operator()(D d, V x) const {
    using T = hn::TFromD<D>;
    const Unrounded<D> line = line_.At(d, x);
    // log(value + rest) = log(value) + rest / value, as the rest is tiny.
    const V ratio = hn::Div(line.rest, line.value);
    const V log2 = hn::MulAdd(hn::IfThenElseZero(hn::IsFinite(ratio), ratio),
                              hn::Set(d, std::numbers::log2e_v<T>), sleef::Log2(line.value));
    const V y = hn::Mul(log2, hn::Set(d, static_cast<T>(log_of_two_)));

    const auto underflows = hn::Lt(hn::Abs(hn::Mul(x, hn::Set(d, line_.scale))),
                                   hn::Set(d, ByPrecision<D>(0x1p-100F, 0x1p-960)));
    const auto overflows = hn::And(hn::IsInf(line.value), hn::IsFinite(x));
    const auto is_extreme = hn::AndNot(hn::Eq(x, hn::Zero(d)), hn::Or(underflows, overflows));
    if (hn::AllFalse(d, is_extreme)) return y;
    const auto slowly = [this](T lane) { return static_cast<T>(WithWideRange(lane)); };
    return hn::IfThenElse(is_extreme, EachLane(d, x, slowly), y);
  }

 private:
  HWY_NOINLINE long double WithWideRange(long double x) const {
    const long double product = line_.scale * x;
    const long double log =
        line_.shift == 1 ? std::log1p(product) : std::log(product + line_.shift);
    return log * std::numbers::log2e_v<long double> * log_of_two_;
  }

  BaseAndLine line_;
  double log_of_two_;
};

struct SquareRoot {
  template <class D, class V>
  V operator()(D /*d*/, V x) const {
    return hn::Sqrt(x);
  }
};

struct InverseSquareRoot {
  template <class D, class V>
  V operator()(D d, V x) const {
    return hn::Div(hn::Set(d, 1), hn::Sqrt(x));
  }
};

struct OneOver {
  template <class D, class V>
  V operator()(D d, V x) const {
    return hn::Div(hn::Set(d, 1), x);
  }
};

}  // namespace

uint32_t ComputeAcos(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, ArcCosine()); }

uint32_t ComputeAsin(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Asin, sleef::Asin>());
}

uint32_t ComputeAtan(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Atan, sleef::Atan>());
}

uint32_t ComputeCos(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Cos, sleef::Cos>());
}

uint32_t ComputeSin(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Sin, sleef::Sin>());
}

uint32_t ComputeTan(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Tan, sleef::Tan>());
}

uint32_t ComputeTanh(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, HyperbolicTangent());
}

uint32_t ComputeErf(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, ErrorFunction()); }

uint32_t ComputeExpm1(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Expm1, sleef::Expm1>());
}

uint32_t ComputeLog1p(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, LogOfOnePlus()); }
uint32_t ComputeSqrt(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, SquareRoot()); }

uint32_t ComputeRsqrt(CpuKernelContext& ctx) {
  return MapUnary(ctx, kFloatTypes, InverseSquareRoot());
}

uint32_t ComputeReciprocal(CpuKernelContext& ctx) { return MapUnary(ctx, kFloatTypes, OneOver()); }

uint32_t ComputeExp(CpuKernelContext& ctx) {
  const BaseAndLine line(ctx);
  if (line.AreDefaults()) return MapUnary(ctx, kFloatTypes, NaturalExponential());
  return MapUnary(ctx, kFloatTypes, PowerOfLine(line));
}

uint32_t ComputeLog(CpuKernelContext& ctx) {
  const BaseAndLine line(ctx);
  if (line.AreDefaults()) return MapUnary(ctx, kFloatTypes, SleefFormula<sleef::Log, sleef::Log>());
  return MapUnary(ctx, kFloatTypes, LogOfLine(line));
}

}  // namespace aicpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aicpu {
REGISTER_SIMD_KERNEL("Acos", ComputeAcos);
REGISTER_SIMD_KERNEL("Asin", ComputeAsin);
REGISTER_SIMD_KERNEL("Atan", ComputeAtan);
REGISTER_SIMD_KERNEL("Cos", ComputeCos);
REGISTER_SIMD_KERNEL("Sin", ComputeSin);
REGISTER_SIMD_KERNEL("Tan", ComputeTan);
REGISTER_SIMD_KERNEL("Tanh", ComputeTanh);
REGISTER_SIMD_KERNEL("Erf", ComputeErf);
REGISTER_SIMD_KERNEL("Exp", ComputeExp);
REGISTER_SIMD_KERNEL("Expm1", ComputeExpm1);
REGISTER_SIMD_KERNEL("Log", ComputeLog);
REGISTER_SIMD_KERNEL("Log1p", ComputeLog1p);
REGISTER_SIMD_KERNEL("Sqrt", ComputeSqrt);
REGISTER_SIMD_KERNEL("Rsqrt", ComputeRsqrt);
REGISTER_SIMD_KERNEL("Reciprocal", ComputeReciprocal);
}  // namespace aicpu
#endif
