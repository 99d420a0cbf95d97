#include <utility>

#include "tests/kernels/ops/sweep_plans.h"

namespace opserve::testing {
namespace {

// With an x2 whose every byte has the bits of `set`.
auto IntegerPairCalls(uint8_t set) {
  return [set](DType dtype, Random& random) {
    std::vector<std::pair<Dims, Dims>> shapes = {
        {{}, {}}, {{0, 1}, {3}}, {{129}, {129}}, {{}, {65}}, {{5, 1, 3}, {7, 1}}};
    if (dtype == DType::kInt8) shapes.push_back({{65537}, {65537}});
    Calls calls;
    for (const auto& [x1, x2] : shapes) {
      calls.push_back(
          CallOf({RandomTensor(dtype, x1, 4, random), RandomTensor(dtype, x2, 4, random)}));
      for (uint8_t& byte : calls.back().inputs[1].data.As<uint8_t>()) byte |= set;
    }
    return calls;
  };
}

// Random counts are nearly all too large.
Calls BitShiftCalls(DType dtype, Random& random) {
  Calls calls = IntegerPairCalls(0)(dtype, random);
  calls.push_back(CallOf({RandomTensor(dtype, {9, 1}, 4, random),
                          TensorOf(dtype, {10}, {0, 1, 7, 8, 15, 16, 31, 32, 63, 64})}));
  return calls;
}

Calls BitcastCalls(DType dtype, Random& random) {
  Calls calls;
  for (const DType to :
       {DType::kInt8, DType::kUint16, DType::kInt32, DType::kUint64, DType::kComplex128}) {
    if (SizeOf(to) != SizeOf(dtype)) continue;
    for (const Dims& shape : std::vector<Dims>{{}, {3, 0}, {5, 13}}) {
      calls.push_back(CallOf({RandomTensor(dtype, shape, 4, random)}, {{"type", to}}));
    }
  }
  return calls;
}

const bool kIntegerPlansAdded = AddSweepPlans({
    {.op_type = "BitwiseAnd", .make_calls = IntegerPairCalls(0)},
    {.op_type = "BitwiseOr", .make_calls = IntegerPairCalls(0)},
    {.op_type = "BitwiseXor", .make_calls = IntegerPairCalls(0)},
    {.op_type = "LeftShift", .make_calls = BitShiftCalls},
    {.op_type = "RightShift", .make_calls = BitShiftCalls},
    {.op_type = "TruncateDiv", .make_calls = IntegerPairCalls(1)},
    {.op_type = "Bitcast", .make_calls = BitcastCalls},
});

}  // namespace
}  // namespace opserve::testing
