#include "tests/kernels/ops/sweep_plans.h"

#include <algorithm>
#include <utility>

#include "kernels/loops/blocks.h"

namespace opserve::testing {
namespace {

std::vector<SweepPlan>& AllPlans() {
  static std::vector<SweepPlan> plans;
  return plans;
}

OpCall BinaryCall(DType dtype, const Dims& x1, const Dims& x2, Random& random) {
  return CallOf({RandomTensor(dtype, x1, 100, random), RandomTensor(dtype, x2, 100, random)});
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

}  // namespace

bool AddSweepPlans(const std::vector<SweepPlan>& plans) {
  AllPlans().insert(AllPlans().end(), plans.begin(), plans.end());
  return true;
}

const SweepPlan* FindSweepPlan(std::string_view op_type) {
  const auto plan = std::ranges::find(AllPlans(), op_type, &SweepPlan::op_type);
  return plan == AllPlans().end() ? nullptr : &*plan;
}

OpCall CallOf(std::vector<Tensor> inputs, AttrMap attrs) {
  return {.op_type = "", .inputs = std::move(inputs), .attrs = std::move(attrs)};
}

std::vector<Dims> EdgeShapes(int64_t element_cost) {
  std::vector<Dims> shapes = {{}, {0}, {3, 0, 2}, {1, 1}, {3, 5, 7}};
  for (int64_t lanes = 2; lanes <= 128; lanes *= 2) {
    shapes.insert(shapes.end(), {{lanes - 1}, {lanes}, {lanes + 1}});
  }
  const int64_t block = aicpu::ItemsPerBlock(element_cost);
  shapes.insert(shapes.end(), {{block - 1}, {block}, {2 * block + 1}});
  return shapes;
}

Calls SameShapeCalls(DType dtype, Random& random) {
  Calls calls;
  for (const Dims& shape : EdgeShapes(1)) calls.push_back(BinaryCall(dtype, shape, shape, random));
  return calls;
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

}  // namespace opserve::testing
