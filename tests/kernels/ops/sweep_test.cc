// What must hold for every built-in, on every dtype that it declares and every SIMD target.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto_registry/port_assignment.h"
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

Expectation ExpectationFor(const SweepPlan& plan, const OpCall& call,
                           const std::vector<Tensor>& on_best_target) {
  if (plan.reference != nullptr) return plan.reference(call);
  Expectation same{{}, plan.ulps_between_targets};
  for (const Tensor& output : on_best_target) same.outputs.push_back(ExactOf(output));
  return same;
}

// Ways in which a client may know less about an input.
void ForgetValues(Tensor& input) { input.data = {}; }

void ForgetDims(Tensor& input) {
  ForgetValues(input);
  std::ranges::fill(input.shape, kUnknownDim);
}

void BlurDims(Tensor& input) {
  const Dims shape = input.shape;
  ForgetDims(input);
  for (const int64_t dim : shape) input.ranges.push_back({dim / 2, dim + 2});
}

void ForgetRank(Tensor& input) {
  ForgetValues(input);
  input.shape = {kUnknownRank};
}

class Sweep : public ::testing::TestWithParam<std::string> {
 protected:
  void CheckCall(const OpCall& call, const SweepPlan& plan) {
    const std::string inputs = Snapshot(call.inputs);
    std::vector<Tensor> best;
    std::optional<Expectation> expectation;
    std::string judged;
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget simd(target);
      SCOPED_TRACE(simd.name());
      const std::vector<Tensor> outputs = Must(one_thread_->Run(call)).outputs;
      const std::string bits = Snapshot(outputs);
      if (judged.empty()) best = outputs;
      if (bits != judged && (plan.reference != nullptr || !judged.empty())) {
        if (!expectation) expectation = ExpectationFor(plan, call, best);
        ExpectOutputs(outputs, *expectation);
      }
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
  const Prototype& prototype_ = Must(one_thread_->registry().Find(GetParam()))->prototype();
};

TEST_P(Sweep, HasADescription) { EXPECT_NE(prototype_.description, ""); }

TEST_P(Sweep, AgreesWithItsReferenceAndItsShapeFunction) {
  const SweepPlan* plan = FindSweepPlan(GetParam());
  ASSERT_NE(plan, nullptr) << "add the operator to a file in plans/";
  Random random(1);
  std::vector<DTypeSet> tried(prototype_.inputs.size());
  for (const DType dtype : prototype_.inputs.at(plan->dtype_port).dtypes.ToVector()) {
    std::vector<OpCall> calls = plan->make_calls(dtype, random);
    ASSERT_FALSE(calls.empty());
    for (OpCall& call : calls) {
      call.op_type = GetParam();
      std::string trace;
      for (const Tensor& input : call.inputs) trace += TypeAndShape(input) + " ";
      for (const auto& [name, value] : call.attrs) trace += name + "=" + AttrToString(value) + " ";
      SCOPED_TRACE(trace);
      const PortSlots slots = Must(AssignPorts(prototype_, call.inputs));
      for (size_t i = 0; i < slots.size(); ++i) tried[slots[i].port].Insert(call.inputs[i].dtype);
      CheckCall(call, *plan);
      CheckInference(call);
      if (HasFailure()) return;
    }
  }
  for (size_t i = 0; i < tried.size(); ++i) {
    const Port& port = prototype_.inputs[i];
    if (port.kind == PortKind::kOptional && port.name == plan->refused_port) continue;
    EXPECT_EQ(tried[i].ToString(), port.dtypes.ToString()) << "the dtypes tried for " << port.name;
  }
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, Sweep, ::testing::ValuesIn(BuiltInOpTypes()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace opserve::testing
