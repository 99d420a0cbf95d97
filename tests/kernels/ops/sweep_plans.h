// What the sweep runs. Each file in plans/ adds the plans of one family of operators.
#pragma once

#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "core/op_call.h"
#include "tests/kernels/ops/references.h"

namespace opserve::testing {

using Calls = std::vector<OpCall>;
using Random = std::mt19937_64;

struct SweepPlan {
  std::string_view op_type;
  // Valid calls in which the input `dtype_port` has the dtype. Between them, each input must have
  // every dtype that it declares. The sweep fills in their op_type.
  std::function<Calls(DType, Random&)> make_calls;
  size_t dtype_port = 0;
  // Judges each SIMD target. Without one, the others are held to the best target, whose values
  // tests/e2e compares with NumPy's: the same but for `ulps_between_targets`.
  Expectation (*reference)(const OpCall& call) = nullptr;
  double ulps_between_targets = 0;
  std::string_view refused_port = {};  // An optional input that the operator never takes.
};

// For a static initializer.
bool AddSweepPlans(const std::vector<SweepPlan>& plans);

// Null if there is none.
const SweepPlan* FindSweepPlan(std::string_view op_type);

OpCall CallOf(std::vector<Tensor> inputs, AttrMap attrs = {});

// Scalar, empty and odd shapes, and sizes around every vector width and around a block.
std::vector<Dims> EdgeShapes(int64_t element_cost);

// With two inputs of the dtype.
Calls SameShapeCalls(DType dtype, Random& random);
Calls BroadcastCalls(DType dtype, Random& random);

}  // namespace opserve::testing
