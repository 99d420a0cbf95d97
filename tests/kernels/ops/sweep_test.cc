// What must hold for every built-in, on every dtype that it declares and every SIMD target.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/kernels/ops/expect_outputs.h"
#include "tests/kernels/ops/sweep_plans.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/support/status_matchers.h"

namespace opserve::testing {
namespace {

std::vector<std::string> BuiltInOpTypes() {
  const auto registry = Must(BuiltInRegistry());
  std::vector<std::string> op_types;
  for (const auto& op : registry->ops()) op_types.push_back(op->prototype().op_type);
  return op_types;
}

// A copy of all that the tensors are.
std::string Snapshot(const std::vector<Tensor>& tensors) {
  std::string snapshot;
  for (const Tensor& tensor : tensors) {
    snapshot += TypeAndShape(tensor);
    snapshot.append(reinterpret_cast<const char*>(tensor.data.data()), tensor.data.size());
  }
  return snapshot;
}

bool Describes(const Tensor& inferred, const Tensor& actual) {
  const auto fits = [](int64_t wanted, int64_t dim) {
    return wanted == kUnknownDim || wanted == dim;
  };
  if (inferred.dtype != actual.dtype) return false;
  if (!HasUnknownRank(inferred.shape) && !std::ranges::equal(inferred.shape, actual.shape, fits)) {
    return false;
  }
  for (size_t i = 0; i < inferred.ranges.size(); ++i) {
    const auto [min, max] = inferred.ranges[i];
    if (actual.shape[i] < min || (max != kUnknownDim && actual.shape[i] > max)) return false;
  }
  return true;
}

// Ways in which a client may know less about an input.
void ForgetValues(Tensor& input) { input.data = {}; }

void ForgetDims(Tensor& input) {
  input = {.dtype = input.dtype, .shape = Dims(input.shape.size(), kUnknownDim)};
}

void BlurDims(Tensor& input) {
  const Dims shape = input.shape;
  ForgetDims(input);
  for (const int64_t dim : shape) input.ranges.push_back({dim / 2, dim + 2});
}

void ForgetRank(Tensor& input) { input = {.dtype = input.dtype, .shape = {kUnknownRank}}; }

class Sweep : public ::testing::TestWithParam<std::string> {
 protected:
  void CheckCall(const OpCall& call, const Expectation& expectation) {
    const std::string inputs = Snapshot(call.inputs);
    std::string judged;
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget simd(target);
      SCOPED_TRACE(simd.name());
      const std::vector<Tensor> outputs = Must(one_thread_->Run(call)).outputs;
      const std::string bits = Snapshot(outputs);
      if (bits != judged) ExpectOutputs(outputs, expectation);
      judged = bits;
      // The engines' memory starts out different, so this also finds bytes that were not written.
      EXPECT_TRUE(Snapshot(Must(two_threads_->Run(call)).outputs) == bits);
      EXPECT_TRUE(Snapshot(Must(seven_threads_->Run(call)).outputs) == bits);
    }
    EXPECT_TRUE(Snapshot(call.inputs) == inputs);
  }

  void CheckInference(const OpCall& call) {
    const std::vector<Tensor> outputs = Must(one_thread_->Run(call)).outputs;
    const bool is_up_to_kernel = prototype_.info.shape_source >= ShapeSource::kKernelWithinRange;
    for (const Tensor& inferred : ExpectInferred(call, outputs)) {
      EXPECT_TRUE(is_up_to_kernel || IsFullyKnown(inferred.shape)) << TypeAndShape(inferred);
    }
    for (const auto forget : {ForgetValues, BlurDims, ForgetDims, ForgetRank}) {
      OpCall partial = call;
      for (Tensor& input : partial.inputs) {
        forget(input);
        ExpectInferred(partial, outputs);
      }
    }
  }

  std::vector<Tensor> ExpectInferred(const OpCall& call, const std::vector<Tensor>& outputs) {
    std::vector<Tensor> inferred = Must(one_thread_->Infer(call));
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(Describes(inferred.at(i), outputs[i]))
          << TypeAndShape(inferred[i]) << " was inferred for " << TypeAndShape(outputs[i]);
    }
    return inferred;
  }

  const TestEngine one_thread_{1};
  const TestEngine two_threads_{2};
  const TestEngine seven_threads_{7};
  const Prototype& prototype_ = Must(one_thread_->registry()->Find(GetParam()))->prototype();
};

TEST_P(Sweep, HasADescription) { EXPECT_NE(prototype_.description, ""); }

TEST_P(Sweep, AgreesWithItsReferenceAndItsShapeFunction) {
  const SweepPlan* plan = FindSweepPlan(GetParam());
  ASSERT_NE(plan, nullptr) << "add the operator to sweep_plans.cc";
  std::mt19937_64 random(1);
  for (const DType dtype : prototype_.inputs[0].dtypes.ToVector()) {
    std::vector<OpCall> calls = plan->make_calls(dtype, random);
    ASSERT_FALSE(calls.empty());
    for (OpCall& call : calls) {
      call.op_type = GetParam();
      std::string trace;
      for (const Tensor& input : call.inputs) trace += TypeAndShape(input) + " ";
      for (const auto& [name, value] : call.attrs) trace += name + "=" + AttrToString(value) + " ";
      SCOPED_TRACE(trace);
      CheckCall(call, plan->reference(call));
      CheckInference(call);
      if (HasFailure()) return;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, Sweep, ::testing::ValuesIn(BuiltInOpTypes()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace opserve::testing
