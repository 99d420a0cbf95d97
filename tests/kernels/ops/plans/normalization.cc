#include <limits>

#include "tests/kernels/ops/sweep_plans.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using Axes = std::vector<int64_t>;

Calls SoftmaxCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Axes>> cases = {{{}, {}}, {{2, 0}, {0}}, {{2, 0}, {1}}};
  for (const Dims& shape : EdgeShapes(128)) {
    if (shape.size() != 1) continue;
    cases.push_back({{3, shape[0]}, {-1}});
    cases.push_back({{3, shape[0]}, {0}});
  }
  if (dtype == DType::kFloat) {
    // Groups that are spread over the pool: in one row, in several, and in strips of columns.
    cases.insert(cases.end(), {{{140'001}, {0}}, {{65, 2, 2049}, {0, 2}}, {{257, 1025}, {0}}});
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

// SoftmaxV2 tries the loops that the two share. No group is so small that a result nears 0.
Calls LogSoftmaxCalls(DType dtype, Random& random) {
  std::vector<std::pair<Dims, Axes>> cases = {{{}, {}},       {{2, 0}, {1}},   {{3, 4}, {-1}},
                                              {{3, 65}, {1}}, {{5, 513}, {0}}, {{3, 5, 7}, {0, 2}}};
  if (dtype == DType::kFloat) cases.push_back({{300, 70}, {1}});
  Calls calls;
  for (const auto& [shape, axes] : cases) {
    calls.push_back(CallOf({RandomTensor(dtype, shape, 0.5, random)}, {{"axes", axes}}));
  }
  return calls;
}

// Values in [offset - 1, offset + 1].
Tensor AroundOffset(DType dtype, const Dims& shape, long double offset, Random& random) {
  std::vector<Number> values = NumbersOf(RandomTensor(dtype, shape, 1, random));
  for (Number& value : values) value += offset;
  return TensorOf(dtype, shape, values);
}

// The offsets keep the results away from 0, where an error in ULP means nothing.
Calls LayerNormCalls(DType dtype, Random& random) {
  struct Case {
    Dims shape;
    int64_t norm_axis;
    int64_t params_axis;
  };
  std::vector<Case> cases = {{{1}, 0, 0},       {{0, 3}, 1, 1},   {{3, 0}, 1, 1},
                             {{3, 63}, -1, 1},  {{2, 129}, 1, 0}, {{3, 5, 7}, 1, 2},
                             {{3, 5, 7}, 2, 1}, {{1, 4097}, 1, 1}};
  if (dtype == DType::kFloat) cases.insert(cases.end(), {{{300, 70}, 1, 1}, {{66, 1000}, 0, 1}});
  Calls calls;
  for (const auto& [shape, norm_axis, params_axis] : cases) {
    const Dims params(shape.begin() + params_axis, shape.end());
    calls.push_back(
        CallOf({AroundOffset(dtype, shape, 3, random), AroundOffset(dtype, params, 0, random),
                AroundOffset(dtype, params, 8, random)},
               {{"begin_norm_axis", norm_axis}, {"begin_params_axis", params_axis}}));
  }
  return calls;
}

// The ends of the span lie anywhere in a vector or a block, and on one side of 0 too.
Calls DynamicQuantizeCalls(DType dtype, Random& random) {
  Calls calls;
  for (const int64_t element_cost : {2, 4}) {
    for (const Dims& shape : EdgeShapes(element_cost)) {
      calls.push_back(CallOf({RandomTensor(dtype, shape, 3, random)}));
    }
  }
  for (const long double offset : {-5.0L, 5.0L}) {
    calls.push_back(CallOf({AroundOffset(dtype, {67}, offset, random)}));
  }
  for (const long double last : {0.0L, -7.0L, std::numeric_limits<long double>::infinity(),
                                 std::numeric_limits<long double>::quiet_NaN()}) {
    std::vector<Number> values(67);
    values.back() = last;
    calls.push_back(CallOf({TensorOf(dtype, {67}, values)}));
  }
  return calls;
}

const bool kNormalizationPlansAdded = AddSweepPlans({
    {.op_type = "SoftmaxV2", .make_calls = SoftmaxCalls, .reference = ReferenceSoftmax},
    {.op_type = "LogSoftmaxV2", .make_calls = LogSoftmaxCalls, .ulps_between_targets = 8},
    {.op_type = "LayerNorm", .make_calls = LayerNormCalls, .ulps_between_targets = 16},
    {.op_type = "DynamicQuantizeLinear", .make_calls = DynamicQuantizeCalls},
});

}  // namespace
}  // namespace opserve::testing
