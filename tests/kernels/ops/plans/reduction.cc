#include <algorithm>
#include <cmath>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using AxisList = std::vector<int64_t>;

// Shapes for each kind of tile, with the axis to work along. The large ones need a second pass.
std::vector<std::pair<Dims, int64_t>> AlongOneAxis(DType dtype) {
  std::vector<std::pair<Dims, int64_t>> cases = {{{1}, 0},   {{0, 3}, 1},    {{3, 63}, -1},
                                                 {{129}, 0}, {{3, 9, 5}, 1}, {{17, 65}, -2}};
  if (dtype == DType::kFloat || dtype == DType::kBool) {
    cases.insert(cases.end(), {{{65537}, 0}, {{8192}, 0}, {{65, 1025}, 0}});
  }
  if (dtype == DType::kFloat16 || dtype == DType::kInt8) {
    cases.insert(cases.end(), {{{3000, 3}, 0}, {{9, 4097}, 0}});
  }
  return cases;
}

Tensor AxesTensor(const AxisList& axes, Random& random) {
  const Dims shape = axes.size() == 1 && random() % 2 == 0 ? Dims{} : Dims{std::ssize(axes)};
  return random() % 2 == 0 ? I64(shape, axes) : I32(shape, {axes.begin(), axes.end()});
}

// Bools are nearly all alike, or every group would give the same.
Tensor Terms(DType dtype, const Dims& shape, Random& random) {
  Tensor x = RandomTensor(dtype, shape, 2, random);
  if (dtype == DType::kBool) {
    const bool usual = random() % 2 == 0;
    for (uint8_t& byte : x.data.As<uint8_t>()) byte = usual != (random() % 64 == 0);
  }
  return x;
}

// Small integers, whose sums are exact in any order.
Tensor ExactTerms(DType dtype, const Dims& shape, Random& random) {
  Tensor x = RandomTensor(dtype, shape, 2, random);
  if (KindOf(dtype) != DTypeKind::kFloat && KindOf(dtype) != DTypeKind::kComplex) return x;
  const Tensor choices = TensorOf(dtype, {4}, {{-2, 1}, {-1, 2}, {1, -1}, {2, -2}});
  const size_t size = SizeOf(dtype);
  for (size_t at = 0; at < x.data.size(); at += size) {
    std::copy_n(choices.data.data() + random() % 4 * size, size, x.data.data() + at);
  }
  return x;
}

Calls ReduceCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, AxisList>> cases = {
      {{}, {}}, {{3, 0, 2}, {1}}, {{5, 3}, {}}, {{2, 3, 4, 5}, {3, 0, -3}}};
  for (const auto& [shape, axis] : AlongOneAxis(dtype)) cases.push_back({shape, {axis}});
  Calls calls;
  for (const auto& [shape, axes] : cases) {
    calls.push_back(CallOf({Terms(dtype, shape, random), AxesTensor(axes, random)},
                           {{"keep_dims", random() % 2 == 0}}));
  }
  return calls;
}

Calls MeanCalls(DType dtype, Random& random) {
  Calls calls = ReduceCalls(dtype, random);
  calls.push_back(
      CallOf({Terms(dtype, {5, 3}, random), I32({0}, {})}, {{"noop_with_empty_axes", false}}));
  return calls;
}

Calls ArgExtremeCalls(DType dtype, Random& random) {
  Calls calls;
  for (const auto& [shape, axis] : AlongOneAxis(dtype)) {
    calls.push_back(CallOf({Terms(dtype, shape, random), AxesTensor({axis}, random)},
                           {{"dtype", random() % 2 == 0 ? DType::kInt32 : DType::kInt64}}));
  }
  if (KindOf(dtype) == DTypeKind::kFloat) {
    const Tensor ties =
        TensorOf(dtype, {3, 3}, {-0.0L, 0, 0, 0, -0.0L, std::nanl(""), 0, 1, std::nanl("")});
    for (const int64_t axis : {0, 1}) calls.push_back(CallOf({ties, I64({}, {axis})}));
  }
  return calls;
}

Calls CumsumCalls(DType dtype, Random& random) {
  Calls calls;
  for (const auto& [shape, axis] : AlongOneAxis(dtype)) {
    calls.push_back(CallOf({ExactTerms(dtype, shape, random), AxesTensor({axis}, random)},
                           {{"exclusive", random() % 2 == 0}, {"reverse", random() % 2 == 0}}));
  }
  return calls;
}

Calls AddNCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, size_t>> cases = {{{}, 2}, {{0, 3}, 3}, {{63}, 1}, {{3, 43}, 9}};
  if (dtype == DType::kFloat) cases.insert(cases.end(), {{{65537}, 2}, {{5000}, 9}});
  Calls calls;
  for (const auto& [shape, count] : cases) {
    std::vector<Tensor> inputs(count);
    for (Tensor& input : inputs) input = Terms(dtype, shape, random);
    calls.push_back(CallOf(inputs));
  }
  return calls;
}

const bool kReductionPlansAdded = AddSweepPlans({
    {.op_type = "ReduceSum", .make_calls = ReduceCalls},
    {.op_type = "ReduceMean", .make_calls = MeanCalls},
    {.op_type = "ReduceProd", .make_calls = ReduceCalls},
    {.op_type = "ReduceMax", .make_calls = ReduceCalls},
    {.op_type = "ReduceMin", .make_calls = ReduceCalls},
    {.op_type = "ReduceAll", .make_calls = ReduceCalls},
    {.op_type = "ReduceAny", .make_calls = ReduceCalls},
    {.op_type = "ArgMaxV2", .make_calls = ArgExtremeCalls},
    {.op_type = "ArgMin", .make_calls = ArgExtremeCalls},
    {.op_type = "Cumsum", .make_calls = CumsumCalls},
    {.op_type = "AddN", .make_calls = AddNCalls},
});

}  // namespace
}  // namespace opserve::testing
