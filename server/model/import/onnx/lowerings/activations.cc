// Activations, gated ones, and Softmax and its kin.
#include <cmath>
#include <numbers>

#include "server/model/import/onnx/lowering.h"
#include "server/model/import/onnx/lowerings/operand_facts.h"

namespace opserve::onnx {
namespace {

using namespace ir;

Outputs LowerLeakyRelu(OnnxNode& n) {
  return Apply("LeakyRelu", {n.input(0)}, {{"negative_slope", n.Float("alpha", 0.01f)}});
}

Outputs LowerPRelu(OnnxNode& n) {
  const Val x = n.input(0);
  return Select(Less(x, 0.0), x * n.input(1), x);
}

// x, or below zero alpha (e^exponent - 1).
Val ExponentialUnit(Val x, Val exponent, float alpha) {
  return Select(Less(x, 0.0), alpha * Apply("Expm1", {exponent}), x);
}

Outputs LowerElu(OnnxNode& n) {
  return ExponentialUnit(n.input(0), n.input(0), n.Float("alpha", 1));
}

Outputs LowerSelu(OnnxNode& n) {
  const Val x = n.input(0);
  return n.Float("gamma", 1.05070102f) * ExponentialUnit(x, x, n.Float("alpha", 1.67326319f));
}

Outputs LowerCelu(OnnxNode& n) {
  const float alpha = n.Float("alpha", 1);
  return ExponentialUnit(n.input(0), n.input(0) / alpha, alpha);
}

Outputs LowerGelu(OnnxNode& n) {
  if (n.Choice("approximate", {"none", "tanh"}) == "none") return Apply("Gelu", {n.input(0)});
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below zero.
  const double slope = 2 * std::sqrt(2 / std::numbers::pi);
  const Val x = Widened(n.input(0));
  return Cast(x * Apply("Sigmoid", {x * (slope + slope * 0.044715 * (x * x))}), n.input(0).dtype());
}

Outputs LowerSwish(OnnxNode& n) {
  return Apply("Swish", {n.input(0)}, {{"scale", n.Float("alpha", 1)}});
}

Outputs LowerGeGlu(OnnxNode& n) { return LowerGelu(n)[0] * n.input(1); }
Outputs LowerSwiGlu(OnnxNode& n) { return LowerSwish(n)[0] * n.input(1); }

Val ClippedLine(Val x, double slope, double offset) {
  return Apply("ClipByValue", {x * slope + offset, 0.0, 1.0});
}

Outputs LowerHardSigmoid(OnnxNode& n) {
  return ClippedLine(n.input(0), n.Float("alpha", 0.2f), n.Float("beta", 0.5f));
}

Outputs LowerHardSwish(OnnxNode& n) { return n.input(0) * ClippedLine(n.input(0), 1.0 / 6, 0.5); }

Outputs LowerMish(OnnxNode& n) {
  return n.input(0) * Apply("Tanh", {Apply("Softplus", {n.input(0)})});
}

Outputs LowerSoftsign(OnnxNode& n) { return n.input(0) / (1 + Apply("Abs", {n.input(0)})); }

Outputs LowerShrink(OnnxNode& n) {
  const Val given = n.input(0);
  const Val x = HoldsIntegers(given) ? Cast(given, DType::kDouble) : Widened(given);
  const float bias = n.Float("bias", 0);
  const float limit = n.Float("lambd", 0.5f);
  return Cast(Select(Less(x, -limit), x + bias, Select(Greater(x, limit), x - bias, 0.0)),
              given.dtype());
}

Outputs LowerThresholdedRelu(OnnxNode& n) {
  const Val x = n.input(0);
  return Select(Greater(Widened(x), n.Float("alpha", 1)), x, 0.0);
}

// Before opset 13, the axes from "axis" on count as one.
Integers SoftmaxAxesOf(OnnxNode& n) {
  n.PromiseLike(0, n.input(0));
  if (n.opset() >= 13) return {n.Int("axis", -1)};
  return TrailingAxesFrom(n.input(0), n.Int("axis", 1));
}

Lower SoftmaxBy(std::string_view op_type) {
  return [op_type](OnnxNode& n) -> Outputs {
    return Apply(op_type, {n.input(0)}, {{"axes", SoftmaxAxesOf(n)}});
  };
}

Outputs LowerHardmax(OnnxNode& n) {
  const Val x = n.input(0);
  const Integers axes = SoftmaxAxesOf(n);
  const int64_t axis = x.Axis(axes[0]);
  // ArgMaxV2 refuses an empty axis.
  if (ElementCount(x.dims()) == 0) return x;
  const bool joins_axes = axes.size() > 1;
  const Val joined = joins_axes ? ReshapeJoined(x, {ShapeOf(x, 0, axis), Ints({-1})}) : x;
  const Val marks = Apply("OneHot",
                          {Apply("ArgMaxV2", {joined, Int(axis)}), DimOf(joined, axis),
                           n.Number(1, x.dtype()), n.Number(0, x.dtype())},
                          {{"axis", axis}});
  return joins_axes ? Reshape(marks, ShapeOf(x)) : marks;
}

}  // namespace

std::vector<Lowering> ActivationLowerings() {
  return {
      {"Celu", 12, InFloat32(LowerCelu)},
      {"Elu", 6, InFloat32(LowerElu)},
      {"GeGLU", 29, InFloat32(LowerGeGlu)},
      {"Gelu", 20, LowerGelu},
      {"HardSigmoid", 6, InFloat32(LowerHardSigmoid)},
      {"HardSwish", 14, InFloat32(LowerHardSwish)},
      {"Hardmax", 1, LowerHardmax},
      {"LeakyRelu", 6, LowerLeakyRelu},
      {"LogSoftmax", 1, SoftmaxBy("LogSoftmaxV2")},
      {"Mish", 18, InFloat32(LowerMish)},
      {"PRelu", 7, LowerPRelu},
      {"Relu", 6, SameAs("Relu")},
      {"Selu", 6, InFloat32(LowerSelu)},
      {"Shrink", 9, LowerShrink},
      {"Sigmoid", 6, SameAs("Sigmoid")},
      {"Softmax", 1, SoftmaxBy("SoftmaxV2")},
      {"Softplus", 1, SameAs("Softplus")},
      {"Softsign", 1, InFloat32(LowerSoftsign)},
      {"SwiGLU", 28, InFloat32(LowerSwiGlu)},
      {"Swish", 24, LowerSwish},
      {"ThresholdedRelu", 10, LowerThresholdedRelu},
  };
}

}  // namespace opserve::onnx
