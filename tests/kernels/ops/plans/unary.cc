#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Zeros, ties, the ends of integer ranges and of the dtype's own, infinities and NaN.
Tensor AwkwardValues(DType dtype, Random& random) {
  if (KindOf(dtype) != DTypeKind::kFloat && KindOf(dtype) != DTypeKind::kComplex) {
    Tensor x = Zeros(dtype, {200});
    constexpr std::array<uint8_t, 6> kBytes = {0, 0, 1, 0x7F, 0x80, 0xFF};
    for (uint8_t& byte : x.data.As<uint8_t>()) byte = kBytes[random() % kBytes.size()];
    return x;
  }
  constexpr long double kInf = std::numeric_limits<long double>::infinity();
  std::vector<long double> magnitudes = {0,   0x1p-24, 0x1.fffffep-2, 0.5,   1,    1.5,
                                         2.5, 127.5,   256,           32768, kInf, NAN};
  if (dtype != DType::kFloat16) {
    magnitudes.insert(magnitudes.end(),
                      {0x1p-133, 0x1.000002p23, 0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1.fep126});
  }
  std::vector<Number> values;
  for (const long double magnitude : magnitudes) {
    values.emplace_back(magnitude, magnitudes[random() % magnitudes.size()]);
    values.emplace_back(-magnitude, magnitude);
  }
  return TensorOf(dtype, {std::ssize(values)}, values);
}

// Blocks are cut alike for all dtypes, so only a few get inputs of that size.
Calls UnaryCalls(DType dtype, Random& random, int64_t cost, const AttrMap& attrs = {}) {
  const bool fills_blocks =
      dtype == DType::kFloat || dtype == DType::kUint8 || dtype == DType::kBool;
  Calls calls = {CallOf({AwkwardValues(dtype, random)}, attrs)};
  for (const Dims& shape : EdgeShapes(cost)) {
    if (!fills_blocks && ElementCount(shape).value() > 1000) continue;
    calls.push_back(CallOf({RandomTensor(dtype, shape, 3, random)}, attrs));
  }
  return calls;
}

// Each of `variants` gets a few further calls.
SweepPlan UnaryPlan(std::string_view op_type, int64_t cost, double ulps_between_targets = 0,
                    const std::vector<AttrMap>& variants = {}) {
  const auto make_calls = [=](DType dtype, Random& random) {
    Calls calls = UnaryCalls(dtype, random, cost);
    for (const AttrMap& attrs : variants) {
      calls.push_back(CallOf({AwkwardValues(dtype, random)}, attrs));
      for (const Dims& shape : {Dims{}, Dims{0}, Dims{1031}}) {
        calls.push_back(CallOf({RandomTensor(dtype, shape, 30, random)}, attrs));
      }
    }
    return calls;
  };
  return {
      .op_type = op_type, .make_calls = make_calls, .ulps_between_targets = ulps_between_targets};
}

Calls CastCalls(DType dtype, Random& random) {
  Calls calls = UnaryCalls(dtype, random, 1, {{"dst_type", DType::kFloat16}});
  for (const DType to : {DType::kFloat16, DType::kBfloat16, DType::kFloat, DType::kDouble,
                         DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64, DType::kUint8,
                         DType::kUint16, DType::kUint32, DType::kUint64, DType::kBool}) {
    calls.push_back(CallOf({AwkwardValues(dtype, random)}, {{"dst_type", to}}));
    calls.push_back(CallOf({RandomTensor(dtype, {1031}, 300, random)}, {{"dst_type", to}}));
  }
  return calls;
}

const std::vector<AttrMap> kBasesAndLines = {
    {{"base", 10.0F}, {"scale", 0.3F}, {"shift", -1.7F}},
    {{"scale", -3.0F}, {"shift", 1.0F}},
};

// accuracy_test.cc holds each target to the operator's bound. Here they need only be close.
const bool kUnaryPlansAdded = AddSweepPlans({
    {.op_type = "Acos",
     .make_calls = [](DType dtype, Random& random) { return UnaryCalls(dtype, random, 4); },
     .reference = ReferenceAcos},
    UnaryPlan("Asin", 8, 4),
    UnaryPlan("Atan", 8, 4),
    UnaryPlan("Cos", 8, 4),
    UnaryPlan("Sin", 8, 4),
    UnaryPlan("Tan", 8, 4),
    UnaryPlan("Tanh", 8, 4),
    UnaryPlan("Erf", 8, 4),
    UnaryPlan("Exp", 4, 4, kBasesAndLines),
    UnaryPlan("Expm1", 8, 4),
    UnaryPlan("Log", 8, 4, kBasesAndLines),
    UnaryPlan("Log1p", 8, 4),
    UnaryPlan("Sqrt", 2),
    UnaryPlan("Rsqrt", 4),
    UnaryPlan("Reciprocal", 2),
    UnaryPlan("Relu", 1),
    UnaryPlan("LeakyRelu", 1, 0, {{{"negative_slope", 0.1F}}}),
    UnaryPlan("Sigmoid", 6, 4),
    UnaryPlan("Swish", 8, 6, {{{"scale", 1.702F}}, {{"scale", -2.9F}}}),
    UnaryPlan("Softplus", 12, 4),
    UnaryPlan("Gelu", 8, 8),
    UnaryPlan("Neg", 1),
    UnaryPlan("Abs", 1, 2),
    UnaryPlan("Sign", 1),
    UnaryPlan("Floor", 1),
    UnaryPlan("Ceil", 1),
    UnaryPlan("Round", 1),
    UnaryPlan("IsNan", 1),
    UnaryPlan("IsInf", 1),
    UnaryPlan("IsFinite", 1),
    UnaryPlan("LogicalNot", 1),
    {.op_type = "Cast", .make_calls = CastCalls},
});

}  // namespace
}  // namespace opserve::testing
