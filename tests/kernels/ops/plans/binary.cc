#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Add and Less try the broadcasting loop thoroughly; this is enough for each further formula.
std::vector<std::pair<Dims, Dims>> FewBroadcasts(DType dtype) {
  std::vector<std::pair<Dims, Dims>> pairs = {{{}, {}},           {{0, 1}, {3}}, {{63}, {63}},
                                              {{129}, {129}},     {{}, {65}},    {{2, 131}, {2, 1}},
                                              {{5, 1, 3}, {7, 1}}};
  if (dtype == DType::kFloat || dtype == DType::kBool) pairs.push_back({{65537}, {65537}});
  return pairs;
}

// Every pair of the values that SIMD targets are likeliest to disagree on.
OpCall SpecialPairs(DType dtype) {
  constexpr long double kInf = std::numeric_limits<long double>::infinity();
  const std::vector<Number> values = {0, -0.0L, 1, -1, 0.5, -3, 2, kInf, -kInf, std::nanl("")};
  const int64_t count = std::ssize(values);
  return CallOf({TensorOf(dtype, {count, 1}, values), TensorOf(dtype, {count}, values)});
}

Calls PairCalls(DType dtype, Random& random) {
  Calls calls;
  for (const auto& [x1, x2] : FewBroadcasts(dtype)) {
    calls.push_back(
        CallOf({RandomTensor(dtype, x1, 4, random), RandomTensor(dtype, x2, 4, random)}));
  }
  calls.push_back(CallOf({calls[3].inputs[0], calls[3].inputs[0]}));
  if (KindOf(dtype) == DTypeKind::kFloat) calls.push_back(SpecialPairs(dtype));
  return calls;
}

// With an integer x2 whose every byte has the bits of `set` and lacks those of `cleared`.
auto PairCallsWithBits(uint8_t set, uint8_t cleared) {
  return [=](DType dtype, Random& random) {
    Calls calls = PairCalls(dtype, random);
    if (KindOf(dtype) == DTypeKind::kFloat) return calls;
    for (OpCall& call : calls) {
      for (uint8_t& byte : call.inputs[1].data.As<uint8_t>()) byte = (byte | set) & ~cleared;
    }
    return calls;
  };
}

// The broadcasting loop sees only the sizes of elements, so a few dtypes get every shape.
auto BroadcastCallsFor(std::vector<DType> thorough) {
  return [thorough = std::move(thorough)](DType dtype, Random& random) {
    return std::ranges::count(thorough, dtype) > 0 ? BroadcastCalls(dtype, random)
                                                   : PairCalls(dtype, random);
  };
}

Calls ClipCalls(DType dtype, Random& random) {
  Calls calls = PairCalls(dtype, random);
  for (OpCall& call : calls) {
    call.inputs.push_back(RandomTensor(dtype, call.inputs[1].shape, 4, random));
  }
  return calls;
}

Calls SelectCalls(DType dtype, Random& random) {
  Calls calls = PairCalls(dtype, random);
  for (OpCall& call : calls) {
    const Dims shape = call.inputs[random() % 2].shape;
    call.inputs.insert(call.inputs.begin(), RandomTensor(DType::kBool, shape, 1, random));
  }
  return calls;
}

const bool kBinaryPlansAdded = AddSweepPlans({
    {.op_type = "Add",
     .make_calls = BroadcastCallsFor({DType::kInt8, DType::kFloat, DType::kComplex128}),
     .reference = ReferenceAdd},
    {.op_type = "AddBlockCust", .make_calls = SameShapeCalls, .reference = ReferenceAdd},
    {.op_type = "Sub", .make_calls = PairCalls},
    // GCC fuses the steps of a complex product where the target can.
    {.op_type = "Mul", .make_calls = PairCalls, .ulps_between_targets = 2},
    {.op_type = "RealDiv", .make_calls = PairCalls},
    {.op_type = "FloorDiv", .make_calls = PairCallsWithBits(1, 0)},
    {.op_type = "FloorMod", .make_calls = PairCallsWithBits(1, 0)},
    {.op_type = "Pow", .make_calls = PairCallsWithBits(0, 0x80), .ulps_between_targets = 2},
    {.op_type = "Maximum", .make_calls = PairCalls},
    {.op_type = "Minimum", .make_calls = PairCalls},
    {.op_type = "Less",
     .make_calls = BroadcastCallsFor({DType::kFloat16, DType::kInt64}),
     .reference = ReferenceLess},
    {.op_type = "LessEqual", .make_calls = PairCalls},
    {.op_type = "Greater", .make_calls = PairCalls},
    {.op_type = "GreaterEqual", .make_calls = PairCalls},
    {.op_type = "Equal", .make_calls = PairCalls},
    {.op_type = "NotEqual", .make_calls = PairCalls},
    {.op_type = "LogicalAnd", .make_calls = PairCalls},
    {.op_type = "LogicalOr", .make_calls = PairCalls},
    {.op_type = "ClipByValue", .make_calls = ClipCalls},
    {.op_type = "SelectV2", .make_calls = SelectCalls, .dtype_port = 1},
});

}  // namespace
}  // namespace opserve::testing
