#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

// Permutation matrices with noise: well conditioned, yet useless without pivoting.
Tensor NoisyPermutations(DType dtype, const Dims& shape, Random& random) {
  const int64_t order = shape.back();
  const double noise = 1.0 / static_cast<double>(order + 1);
  std::vector<Number> values = NumbersOf(RandomTensor(dtype, shape, noise, random));
  std::vector<int64_t> columns(order);
  std::iota(columns.begin(), columns.end(), 0);
  for (int64_t row = 0; row * order < std::ssize(values); ++row) {
    if (row % order == 0) std::ranges::shuffle(columns, random);
    values[row * order + columns[row % order]] += 1.25;
  }
  return TensorOf(dtype, shape, values);
}

Calls DeterminantCalls(DType dtype, Random& random) {
  const std::vector<Dims> shapes = {{0, 0},      {3, 0, 0},    {0, 2, 2},   {1, 1},
                                    {5, 2, 2},   {2, 3, 3, 3}, {257, 4, 4}, {3, 16, 16},
                                    {9, 17, 17}, {2, 40, 40}};
  Calls calls;
  for (const Dims& shape : shapes)
    calls.push_back(CallOf({NoisyPermutations(dtype, shape, random)}));
  return calls;
}

// With one that is large enough for several tiles.
std::vector<Dims> SquareShapes(DType dtype) {
  std::vector<Dims> shapes = {{0, 0},    {3, 0, 0},    {0, 2, 2},   {1, 1},
                              {2, 3, 3}, {2, 1, 8, 8}, {2, 17, 17}, {40, 40}};
  if (dtype == DType::kFloat) shapes.insert(shapes.end(), {{129, 4, 4}, {200, 200}});
  return shapes;
}

Calls InverseCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : SquareShapes(dtype)) {
    calls.push_back(
        CallOf({NoisyPermutations(dtype, shape, random)}, {{"adjoint", random() % 2 == 0}}));
  }
  return calls;
}

Calls SolveCalls(DType dtype, Random& random) {
  Calls calls = InverseCalls(dtype, random);
  for (OpCall& call : calls) {
    Dims shape = call.inputs[0].shape;
    shape.back() = shape.back() == 200 ? 193 : shape.back() % 7;
    call.inputs.push_back(RandomTensor(dtype, shape, 1, random));
  }
  return calls;
}

Calls CholeskyCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : SquareShapes(dtype)) {
    const int64_t order = shape.back();
    const double noise = 1.0 / static_cast<double>(order + 1);
    std::vector<Number> values = NumbersOf(RandomTensor(dtype, shape, noise, random));
    for (int64_t row = 0; row * order < std::ssize(values); ++row) {
      values[row * order + row % order] = 2;
    }
    calls.push_back(CallOf({TensorOf(dtype, shape, values)}));
  }
  return calls;
}

// Has half the dtype's digits, so products are exact, whether or not a target fuses them with their
// sum. The sums still round, and show any change of their order.
Tensor RandomFactor(DType dtype, const Dims& shape, Random& random) {
  Tensor tensor = RandomTensor(dtype, shape, 1, random);
  if (dtype != DType::kFloat && dtype != DType::kDouble) return tensor;
  const long double steps = dtype == DType::kFloat ? 0x1p12L : 0x1p26L;
  std::vector<Number> values = NumbersOf(tensor);
  for (Number& value : values) value = std::round(value.real() * steps) / steps;
  return TensorOf(dtype, shape, values);
}

// x1 is [..., m, k] and x2 is [..., k, n], before some are transposed and some get a bias.
Calls ProductCalls(const std::vector<std::pair<Dims, Dims>>& pairs, const std::string& flag,
                   DType dtype, Random& random) {
  Calls calls;
  for (auto [x1, x2] : pairs) {
    const Dims bias = {x2.back()};
    const bool transpose_x1 = random() % 2 == 0;
    const bool transpose_x2 = random() % 2 == 0;
    if (transpose_x1) std::swap(x1.rbegin()[0], x1.rbegin()[1]);
    if (transpose_x2) std::swap(x2.rbegin()[0], x2.rbegin()[1]);
    OpCall call = CallOf({RandomFactor(dtype, x1, random), RandomFactor(dtype, x2, random)},
                         {{flag + "_x1", transpose_x1}, {flag + "_x2", transpose_x2}});
    if (calls.size() % 2 == 0) {
      call.inputs.push_back(
          RandomTensor(dtype == DType::kInt8 ? DType::kInt32 : dtype, bias, 1, random));
    }
    calls.push_back(call);
  }
  return calls;
}

Calls MatMulCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Dims>> pairs = {
      {{2, 0}, {0, 3}},       {{0, 2}, {2, 3}},    {{1, 1}, {1, 1}},    {{3, 5}, {5, 7}},
      {{2, 1025}, {1025, 3}}, {{1, 65}, {65, 33}}, {{33, 17}, {17, 35}}};
  if (dtype == DType::kFloat16) pairs.push_back({{257, 3}, {3, 17}});
  if (dtype == DType::kFloat) {
    pairs.insert(
        pairs.end(),
        {{{17, 9}, {9, 1025}}, {{2, 19}, {19, 131}}, {{7, 35}, {35, 131}}, {{51, 389}, {389, 37}}});
  }
  return ProductCalls(pairs, "transpose", dtype, random);
}

Calls BatchMatMulCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Dims>> pairs = {{{2, 2, 0}, {2, 0, 3}},
                                              {{0, 2, 2}, {2, 3}},
                                              {{1, 1}, {1, 1}},
                                              {{3, 5, 7}, {7, 2}},
                                              {{2, 1, 3, 5}, {3, 5, 7}}};
  if (dtype == DType::kFloat) {
    pairs.insert(pairs.end(), {{{513, 2, 2}, {513, 2, 2}}, {{9, 33, 34}, {9, 34, 35}}});
  }
  return ProductCalls(pairs, "adj", dtype, random);
}

const bool kLinalgPlansAdded = AddSweepPlans({
    {.op_type = "MatrixDeterminant",
     .make_calls = DeterminantCalls,
     .reference = ReferenceDeterminant},
    {.op_type = "MatrixInverse", .make_calls = InverseCalls, .reference = ReferenceSolve},
    {.op_type = "MatrixSolve", .make_calls = SolveCalls, .reference = ReferenceSolve},
    {.op_type = "Cholesky", .make_calls = CholeskyCalls, .reference = ReferenceCholesky},
    {.op_type = "MatMulV2", .make_calls = MatMulCalls, .refused_port = "offset_w"},
    {.op_type = "BatchMatMulV2", .make_calls = BatchMatMulCalls, .refused_port = "offset_w"},
});

}  // namespace
}  // namespace opserve::testing
