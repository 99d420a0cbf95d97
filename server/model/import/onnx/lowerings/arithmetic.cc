// Elementwise arithmetic, comparisons, logic and conversions.
#include <limits>
#include <numbers>

#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerDiv(OnnxNode& n) {
  return Apply(HoldsIntegers(n.input(0)) ? "TruncateDiv" : "RealDiv", {n.input(0), n.input(1)});
}

Outputs LowerMod(OnnxNode& n) {
  const Val x = n.input(0);
  const Val y = n.input(1);
  const int64_t truncates = n.Int("fmod", 0);
  if (truncates != 0 && truncates != 1) Refuse("\"fmod\" is ", truncates, "; use 0 or 1");
  if (HoldsIntegers(x)) {
    return truncates == 1 ? x - Apply("TruncateDiv", {x, y}) * y : Apply("FloorMod", {x, y});
  }
  if (truncates == 1) {
    // Flooring and truncating agree on a positive quotient.
    const Val magnitude = Apply("Abs", {y});
    return Apply("FloorMod", {x, Select(Less(x, 0.0), -magnitude, magnitude)});
  }
  // ONNX gives a zero the sign of the divisor, and FloorMod that of the dividend.
  const Val rest = Apply("FloorMod", {x, y});
  return Select(Equal(rest, 0.0), Apply("Sign", {y}) * 0.0, rest);
}

// A dtype that holds the values of both.
DType DTypeOfPower(Val base, Val exponent) {
  if (base.dtype() == exponent.dtype()) return base.dtype();
  if (HoldsIntegers(base) && HoldsIntegers(exponent)) return DType::kInt64;
  const auto fits_float = [](Val x) {
    return x.dtype() == DType::kFloat || SizeOf(x.dtype()) <= 2;
  };
  return fits_float(base) && fits_float(exponent) ? DType::kFloat : DType::kDouble;
}

Outputs LowerPow(OnnxNode& n) {
  const Val base = n.input(0);
  const Val exponent = n.input(1);
  const std::optional<double> number = SoleNumberOf(exponent);
  const bool keeps_shape = number && (exponent.rank() == 0 ||
                                      (base.known().has_rank() && base.rank() >= exponent.rank()));
  if (keeps_shape && number == 2) return base * base;
  if (keeps_shape && number == 3) {
    const Val wide = Widened(base);
    return Cast(wide * wide * wide, base.dtype());
  }
  const DType dtype = DTypeOfPower(base, exponent);
  return Cast(Apply("Pow", {Cast(base, dtype), Cast(exponent, dtype)}), base.dtype());
}

// In two factors, since e^x overflows before the result does.
Val HyperbolicCosine(Val x) {
  const Val root = Apply("Exp", {Apply("Abs", {x}) * 0.5});
  return root * 0.5 * root + 0.5 / (root * root);
}

Outputs LowerCosh(OnnxNode& n) { return HyperbolicCosine(n.input(0)); }

Outputs LowerSinh(OnnxNode& n) {
  return Apply("Tanh", {n.input(0)}) * HyperbolicCosine(n.input(0));
}

// Past 2^28, asinh and acosh are log(2x) even in float64, and their own formulas would overflow.
Val OrLogOfTwiceIfHuge(Val x, Val usual) {
  return Select(Greater(x, 0x1p28), Apply("Log", {x}) + std::numbers::ln2, usual);
}

Outputs LowerAsinh(OnnxNode& n) {
  const Val x = n.input(0);
  const Val size = Apply("Abs", {x});
  const Val square = x * x;
  const Val usual = Apply("Log1p", {size + square / (1 + Apply("Sqrt", {1 + square}))});
  return Select(Equal(x, 0.0), x, Apply("Sign", {x}) * OrLogOfTwiceIfHuge(size, usual));
}

Outputs LowerAcosh(OnnxNode& n) {
  const Val x = n.input(0);
  const Val excess = x - 1;
  const Val root = Apply("Sqrt", {excess}) * Apply("Sqrt", {x + 1});
  return OrLogOfTwiceIfHuge(x, Apply("Log1p", {excess + root}));
}

Outputs LowerAtanh(OnnxNode& n) {
  return (Apply("Log1p", {n.input(0)}) - Apply("Log1p", {-n.input(0)})) * 0.5;
}

Val CombineAllInputs(OnnxNode& n, std::string_view op_type) {
  Val result;
  for (const Val& input : n.inputs()) result = result ? Apply(op_type, {result, input}) : input;
  return result;
}

Outputs LowerMin(OnnxNode& n) { return CombineAllInputs(n, "Minimum"); }
Outputs LowerMax(OnnxNode& n) { return CombineAllInputs(n, "Maximum"); }

Outputs LowerSum(OnnxNode& n) {
  const Lower add = [](OnnxNode& node) -> Outputs { return CombineAllInputs(node, "Add"); };
  return n.has_input(2) ? InFloat32(add)(n) : add(n);
}

Outputs LowerMean(OnnxNode& n) {
  return CombineAllInputs(n, "Add") / static_cast<double>(n.inputs().size());
}

double LargestFiniteOf(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1.ffcp15;
  if (dtype == DType::kBfloat16) return 0x1.fep127;
  if (dtype == DType::kFloat) return std::numeric_limits<float>::max();
  // As an integer, this saturates.
  return std::numeric_limits<double>::max();
}

Outputs LowerClip(OnnxNode& n) {
  const Val x = n.input(0);
  const auto bound = [&](const char* name, size_t index, double sign) {
    if (n.opset() >= 11 && n.has_input(index)) return Reshape(n.input(index), Ints({}));
    const bool is_attribute = n.opset() < 11 && n.Has(name);
    return n.Number(is_attribute ? n.Float(name) : sign * LargestFiniteOf(x.dtype()), x.dtype());
  };
  const Val low = bound("min", 1, -1);
  const Val high = bound("max", 2, 1);
  // Where they cross, ONNX's upper bound wins, and ClipByValue's lower one.
  return Apply("ClipByValue", {x, Min(low, high), high});
}

Outputs LowerIsInf(OnnxNode& n) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Val x = n.input(0);
  const bool finds_negative = n.Flag("detect_negative", true);
  const bool finds_positive = n.Flag("detect_positive", true);
  if (finds_negative && finds_positive) return Apply("IsInf", {x});
  if (!finds_negative && !finds_positive) return Greater(x, kInfinity);
  return Equal(x, finds_positive ? kInfinity : -kInfinity);
}

Outputs LowerBitwiseNot(OnnxNode& n) {
  return Apply("BitwiseXor", {n.input(0), Cast(n.Constant(Int(-1)), n.input(0).dtype())});
}

Outputs LowerBitShift(OnnxNode& n) {
  if (!n.Has("direction")) Refuse("attribute \"direction\" is missing");
  const bool is_left = n.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return Apply(is_left ? "LeftShift" : "RightShift", {n.input(0), n.input(1)});
}

// These bear only on 8-bit floats, which are refused.
void SkipFloat8Attributes(OnnxNode& n) {
  if (n.opset() >= 19) n.Flag("saturate");
  if (n.opset() >= 24) n.Choice("round_mode", {"up", "down", "nearest"});
}

Outputs LowerCast(OnnxNode& n) {
  SkipFloat8Attributes(n);
  return Cast(n.input(0), n.Type("to"));
}

Outputs LowerCastLike(OnnxNode& n) {
  SkipFloat8Attributes(n);
  return Cast(n.input(0), n.input(1).dtype());
}

Outputs LowerBitCast(OnnxNode& n) {
  return Apply("Bitcast", {n.input(0)}, {{"type", n.Type("to")}});
}

}  // namespace

std::vector<Lowering> ArithmeticLowerings() {
  return {
      {"Abs", 6, SameAs("Abs")},
      {"Acos", 7, SameAs("Acos")},
      {"Acosh", 9, InFloat32(LowerAcosh)},
      {"Add", 7, SameAs("Add")},
      {"And", 7, SameAs("LogicalAnd")},
      {"Asin", 7, SameAs("Asin")},
      {"Asinh", 9, InFloat32(LowerAsinh)},
      {"Atan", 7, SameAs("Atan")},
      {"Atanh", 9, InFloat32(LowerAtanh)},
      {"BitCast", 26, LowerBitCast},
      {"BitShift", 11, LowerBitShift},
      {"BitwiseAnd", 18, SameAs("BitwiseAnd")},
      {"BitwiseNot", 18, LowerBitwiseNot},
      {"BitwiseOr", 18, SameAs("BitwiseOr")},
      {"BitwiseXor", 18, SameAs("BitwiseXor")},
      {"Cast", 6, LowerCast},
      {"CastLike", 15, LowerCastLike},
      {"Ceil", 6, SameAs("Ceil")},
      {"Clip", 6, LowerClip},
      {"Cos", 7, SameAs("Cos")},
      {"Cosh", 9, InFloat32(LowerCosh)},
      {"Div", 7, LowerDiv, "An integer divisor of 0"},
      {"Equal", 7, SameAs("Equal")},
      {"Erf", 9, SameAs("Erf"), "Integers"},
      {"Exp", 6, SameAs("Exp")},
      {"Expm1", 29, SameAs("Expm1")},
      {"Floor", 6, SameAs("Floor")},
      {"Greater", 7, SameAs("Greater")},
      {"GreaterOrEqual", 12, SameAs("GreaterEqual")},
      {"IsInf", 10, LowerIsInf},
      {"IsNaN", 9, SameAs("IsNan")},
      {"Less", 7, SameAs("Less")},
      {"LessOrEqual", 12, SameAs("LessEqual")},
      {"Log", 6, SameAs("Log")},
      {"Log1p", 29, SameAs("Log1p")},
      {"Max", 6, LowerMax},
      {"Mean", 6, InFloat32(LowerMean)},
      {"Min", 6, LowerMin},
      {"Mod", 10, LowerMod, "An integer divisor of 0"},
      {"Mul", 7, SameAs("Mul")},
      {"Neg", 6, SameAs("Neg")},
      {"Not", 1, SameAs("LogicalNot")},
      {"Or", 7, SameAs("LogicalOr")},
      {"Pow", 7, LowerPow, "An integer to a negative integer power"},
      {"Reciprocal", 6, SameAs("Reciprocal")},
      {"Round", 11, SameAs("Round")},
      {"Sign", 9, SameAs("Sign")},
      {"Sin", 7, SameAs("Sin")},
      {"Sinh", 9, InFloat32(LowerSinh)},
      {"Sqrt", 6, SameAs("Sqrt")},
      {"Sub", 7, SameAs("Sub")},
      {"Sum", 6, LowerSum},
      {"Tan", 7, SameAs("Tan")},
      {"Tanh", 6, SameAs("Tanh")},
      {"Where", 9, SameAs("SelectV2")},
      {"Xor", 7, SameAs("NotEqual")},
  };
}

}  // namespace opserve::onnx
