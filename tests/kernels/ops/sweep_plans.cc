#include "tests/kernels/ops/sweep_plans.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "kernels/loops/blocks.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using Calls = std::vector<OpCall>;
using Random = std::mt19937_64;
using Axes = std::vector<int64_t>;

OpCall CallOf(std::vector<Tensor> inputs, AttrMap attrs = {}) {
  return {.op_type = "", .inputs = std::move(inputs), .attrs = std::move(attrs)};
}

// Scalar, empty and odd shapes, and sizes around every vector width and around a block.
std::vector<Dims> EdgeShapes(int64_t element_cost) {
  std::vector<Dims> shapes = {{}, {0}, {3, 0, 2}, {1, 1}, {3, 5, 7}};
  for (int64_t lanes = 2; lanes <= 128; lanes *= 2) {
    shapes.insert(shapes.end(), {{lanes - 1}, {lanes}, {lanes + 1}});
  }
  const int64_t block = aicpu::ItemsPerBlock(element_cost);
  shapes.insert(shapes.end(), {{block - 1}, {block}, {2 * block + 1}});
  return shapes;
}

Calls AcosCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(4)) {
    calls.push_back(CallOf({RandomTensor(dtype, shape, 1.1, random)}));
  }
  return calls;
}

OpCall BinaryCall(DType dtype, const Dims& x1, const Dims& x2, Random& random) {
  return CallOf({RandomTensor(dtype, x1, 100, random), RandomTensor(dtype, x2, 100, random)});
}

Calls SameShapeCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(1)) calls.push_back(BinaryCall(dtype, shape, shape, random));
  return calls;
}

// Two shapes that broadcast in a random pattern.
std::pair<Dims, Dims> RandomBroadcast(Random& random) {
  Dims x1;
  Dims x2;
  for (size_t rank = 1 + random() % 6; x1.size() < rank;) {
    const auto dim = static_cast<int64_t>(1 + random() % 6);
    x1.push_back(random() % 3 == 0 ? 1 : dim);
    x2.push_back(random() % 3 == 0 ? 1 : dim);
  }
  return {x1, x2};
}

Calls BroadcastCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Dims>> pairs = {
      {{}, {70}},
      {{70}, {1, 1}},
      {{0, 1}, {3}},
      {{9, 127}, {127}},
      {{9, 128}, {9, 1}},
      {{3, 1}, {1031}},
      {{342, 3}, {3}},
      {{23000, 3}, {23000, 1}},
      {{700, 1}, {2}},
      {{3, 1, 2}, {515, 2}},
      {{2, 1, 300, 1}, {3, 1, 4}},
      {{70, 513, 2}, {70, 1, 2}},
  };
  for (int i = 0; i < 30; ++i) pairs.push_back(RandomBroadcast(random));
  Calls calls = SameShapeCalls(dtype, random);
  for (const auto& [x1, x2] : pairs) calls.push_back(BinaryCall(dtype, x1, x2, random));
  return calls;
}

Calls ReshapeCalls(DType dtype, Random& random) {
  const auto tensor = [&](const Dims& shape) { return RandomTensor(dtype, shape, 100, random); };
  return {CallOf({tensor({}), I32({2}, {1, 1})}), CallOf({tensor({1}), I64({0}, {})}),
          CallOf({tensor({0, 3}), I32({2}, {5, 0})}), CallOf({tensor({0}), I32({2}, {-1, 4})}),
          CallOf({tensor({3, 5, 7}), I64({3}, {7, -1, 3})})};
}

Calls UniqueCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(16)) {
    Tensor x = RandomTensor(dtype, shape, 100, random);
    // About half of the elements repeat an earlier one.
    const size_t size = SizeOf(dtype);
    for (size_t i = 1; i < x.data.size() / size; ++i) {
      if (random() % 2 == 0) continue;
      std::memcpy(x.data.data() + i * size, x.data.data() + random() % i * size, size);
    }
    calls.push_back(CallOf({x}));
    calls.push_back(CallOf({x}, {{"out_idx", DType::kInt64}}));
  }
  return calls;
}

Calls SoftmaxCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Axes>> cases = {{{}, {}}, {{2, 0}, {0}}, {{2, 0}, {1}}};
  for (const Dims& shape : EdgeShapes(128)) {
    if (shape.size() != 1) continue;
    cases.push_back({{3, shape[0]}, {-1}});
    cases.push_back({{3, shape[0]}, {0}});
  }
  for (const Dims& shape : {Dims{2, 3, 4, 5}, Dims{3, 1, 2, 1}}) {
    for (unsigned subset = 0; subset < 16; ++subset) {
      cases.emplace_back(shape, Axes());
      for (int axis = 0; axis < 4; ++axis) {
        if ((subset >> axis & 1) != 0) cases.back().second.push_back(axis);
      }
    }
  }
  cases.insert(cases.end(),
               {{{300, 70}, {1}}, {{3, 20, 600}, {-2}}, {{2, 3, 2, 3, 2, 3}, {4, 0, 2}}});

  Calls calls;
  for (const auto& [shape, axes] : cases) {
    const Tensor x = RandomTensor(dtype, shape, 2, random);
    calls.push_back(CallOf({x}, {{"axes", axes}}));
    if (dtype == DType::kFloat16) {
      calls.push_back(CallOf({x}, {{"axes", axes}, {"half_to_float", true}}));
    }
  }
  return calls;
}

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

constexpr SweepPlan kPlans[] = {
    {"Acos", AcosCalls, ReferenceAcos},
    {"Add", BroadcastCalls, ReferenceAdd},
    {"AddBlockCust", SameShapeCalls, ReferenceAdd},
    {"Less", BroadcastCalls, ReferenceLess},
    {"MatrixDeterminant", DeterminantCalls, ReferenceDeterminant},
    {"ReshapeCust", ReshapeCalls, ReferenceReshape},
    {"SoftmaxV2", SoftmaxCalls, ReferenceSoftmax},
    {"UniqueCust", UniqueCalls, ReferenceUnique},
};

}  // namespace

const SweepPlan* FindSweepPlan(std::string_view op_type) {
  const SweepPlan* plan = std::ranges::find(kPlans, op_type, &SweepPlan::op_type);
  return plan == std::end(kPlans) ? nullptr : plan;
}

}  // namespace opserve::testing
