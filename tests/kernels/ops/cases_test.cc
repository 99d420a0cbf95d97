// Calls with known answers: special values, refusals and inference from partial shapes.
#include <gtest/gtest.h>

#include <cstdint>
#include <limits>
#include <numbers>
#include <ostream>
#include <string>
#include <vector>

#include "core/exec/buffer_pool.h"
#include "tests/kernels/ops/expect_outputs.h"
#include "tests/kernels/ops/test_engine.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace opserve::testing {
namespace {

using enum DType;
using Axes = std::vector<int64_t>;

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kTiny = std::numeric_limits<float>::denorm_min();
constexpr float kPi = std::numbers::pi_v<float>;

Tensor Vector(DType dtype, const std::vector<Number>& values) {
  return TensorOf(dtype, {std::ssize(values)}, values);
}

Tensor Shaped(Dims shape, std::vector<DimRange> ranges = {}) {
  return {.dtype = kFloat, .shape = std::move(shape), .ranges = std::move(ranges)};
}

// Has one of `want`, `inferred` and `error`.
struct Case {
  std::string name;
  OpCall call;
  std::vector<Tensor> want = {};
  std::vector<std::string> inferred = {};
  std::string error = {};
};

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

// NOLINTBEGIN(bugprone-narrowing-conversions): it takes widening NaN and infinity for narrowing.
std::vector<Case> AcosCases() {
  return {
      {.name = "TakesBothEndsOfItsDomain",
       .call = {"Acos", {F32({4}, {1, -1, -0.0F, kTiny})}},
       .want = {F32({4}, {0, kPi, kPi / 2, kPi / 2})}},
      {.name = "GivesNaNOutsideItsDomain",
       .call = {"Acos", {F32({5}, {0x1.000002p0F, -0x1.000002p0F, kInf, -kInf, kNaN})}},
       .want = {F32({5}, {kNaN, kNaN, kNaN, kNaN, kNaN})}},
      {.name = "RefusesIntegers", .call = {"Acos", {I32({1}, {1})}}, .error = "int32"},
      {.name = "KeepsRanges",
       .call = {"Acos", {Shaped({-1, 3}, {{1, 8}, {3, 3}})}},
       .inferred = {"float32[1..8,3]"}},
  };
}

std::vector<Case> AddCases() {
  return {
      {.name = "BroadcastsColumnAgainstRow",
       .call = {"Add", {I32({2, 1}, {10, 20}), I32({3}, {1, 2, 3})}},
       .want = {I32({2, 3}, {11, 12, 13, 21, 22, 23})}},
      {.name = "WrapsAround",
       .call = {"Add", {I64({2}, {INT64_MAX, INT64_MIN}), I64({2}, {1, -1})}},
       .want = {I64({2}, {INT64_MIN, INT64_MAX})}},
      {.name = "KeepsSpecialValues",
       .call = {"Add", {F32({4}, {-0.0F, kInf, kNaN, kTiny}), F32({4}, {-0.0F, -kInf, 1, kTiny})}},
       .want = {F32({4}, {-0.0F, kNaN, kNaN, 2 * kTiny})}},
      {.name = "RoundsFloat16TiesToEven",
       .call = {"Add", {Vector(kFloat16, {2048, 2050, 65504}), Vector(kFloat16, {1, 1, 16})}},
       .want = {Vector(kFloat16, {2048, 2052, kInf})}},
      {.name = "RoundsBfloat16TiesToEven",
       .call = {"Add", {Vector(kBfloat16, {256, 258}), Vector(kBfloat16, {1})}},
       .want = {Vector(kBfloat16, {256, 260})}},
      {.name = "RefusesMixedDTypes",
       .call = {"Add", {F32({}, {1}), I32({}, {1})}},
       .error = "x1 is float32 but x2 is int32; give both the same dtype"},
      {.name = "RefusesShapesThatDoNotBroadcast",
       .call = {"Add", {Zeros(kFloat, {2, 3}), Zeros(kFloat, {4})}},
       .error = "[2,3]"},
      {.name = "TakesAKnownDimOverAnUnknownOne",
       .call = {"Add", {Shaped({-1, -1}), Shaped({5})}},
       .inferred = {"float32[?,5]"}},
  };
}

std::vector<Case> LessCases() {
  return {
      {.name = "IsFalseForNaNAndForTies",
       .call = {"Less",
                {F32({5}, {kNaN, 1, -0.0F, 0, -kInf}), F32({5}, {1, kNaN, 0, kTiny, kInf})}},
       .want = {Vector(kBool, {0, 0, 0, 1, 1})}},
      {.name = "ComparesUnsignedAsUnsigned",
       .call = {"Less", {Vector(kUint64, {1, 0x1p63L, UINT64_MAX}), Vector(kUint64, {0x1p63L})}},
       .want = {Vector(kBool, {1, 0, 0})}},
      {.name = "RefusesMixedDTypes",
       .call = {"Less", {I64({}, {1}), I32({}, {1})}},
       .error = "x1 is int64 but x2 is int32"},
      {.name = "KnowsItsDTypeWithoutARank",
       .call = {"Less", {Shaped({kUnknownRank}), Shaped({5})}},
       .inferred = {"bool[...]"}},
  };
}

std::vector<Case> AddBlockCases() {
  return {
      {.name = "WrapsAround",
       .call = {"AddBlockCust", {I32({2}, {INT32_MAX, 2}), I32({2}, {1, 3})}},
       .want = {I32({2}, {INT32_MIN, 5})}},
      {.name = "DoesNotBroadcast",
       .call = {"AddBlockCust", {Zeros(kFloat, {2, 3}), Zeros(kFloat, {2, 1})}},
       .error = "x1 is [2,3] but x2 is [2,1]; give both the same shape"},
      {.name = "RefusesDifferentRanks",
       .call = {"AddBlockCust", {Zeros(kFloat, {1}), Zeros(kFloat, {})}},
       .error = "x1 is [1] but x2 is []"},
      {.name = "RefusesMixedDTypes",
       .call = {"AddBlockCust", {I64({}, {1}), I32({}, {1})}},
       .error = "x1 is int64 but x2 is int32"},
      {.name = "JoinsWhatEachInputKnows",
       .call = {"AddBlockCust",
                {Shaped({-1, 3}, {{2, 9}, {3, 3}}), Shaped({-1, -1}, {{0, 5}, {}})}},
       .inferred = {"float32[2..5,3]"}},
  };
}

std::vector<Case> ReshapeCases() {
  const Tensor six = I32({2, 3}, {1, 2, 3, 4, 5, 6});
  return {
      {.name = "FillsInTheRest",
       .call = {"ReshapeCust", {six, I32({2}, {-1, 2})}},
       .want = {I32({3, 2}, {1, 2, 3, 4, 5, 6})}},
      {.name = "TakesAScalarAsOneDim",
       .call = {"ReshapeCust", {six, I64({}, {6})}},
       .want = {I32({6}, {1, 2, 3, 4, 5, 6})}},
      {.name = "RefusesAnotherCount",
       .call = {"ReshapeCust", {six, I32({2}, {2, 2})}},
       .error = "tensor [2,3] does not fit shape [2,2]"},
      {.name = "RefusesARestThatDoesNotDivide",
       .call = {"ReshapeCust", {six, I32({2}, {4, -1})}},
       .error = "does not fit shape [4,-1]"},
      {.name = "RefusesTwoRests",
       .call = {"ReshapeCust", {six, I32({2}, {-1, -1})}},
       .error = "at most one -1"},
      {.name = "RefusesOtherNegativeDims",
       .call = {"ReshapeCust", {six, I32({1}, {-2})}},
       .error = "shape is [-2]; use dims of 0 or more"},
      {.name = "RefusesARestBesideZero",
       .call = {"ReshapeCust", {Zeros(kFloat, {0}), I32({2}, {0, -1})}},
       .error = "state every dim"},
      {.name = "RefusesAProductThatWrapsToTheCount",
       .call = {"ReshapeCust", {Zeros(kFloat, {0}), I64({2}, {1LL << 32, 1LL << 32})}},
       .error = "overflows"},
      {.name = "RefusesAMatrixOfDims",
       .call = {"ReshapeCust", {six, I32({1, 2}, {3, 2})}},
       .error = "use a vector of at most 32 dims"},
      {.name = "RefusesTooManyDims",
       .call = {"ReshapeCust", {six, Zeros(kInt32, {33})}},
       .error = "use a vector of at most 32 dims"},
      {.name = "KnowsOnlyTheRankWithoutValues",
       .call = {"ReshapeCust", {Shaped({6}), {.dtype = kInt32, .shape = {2}}}},
       .inferred = {"float32[?,?]"}},
      {.name = "BoundsTheRest",
       .call = {"ReshapeCust", {Shaped({-1, 6}, {{1, 10}, {6, 6}}), I32({2}, {-1, 4})}},
       .inferred = {"float32[2..15,4]"}},
  };
}

std::vector<Case> UniqueCases() {
  std::vector<Case> cases = {
      {.name = "KeepsFirstOccurrencesOfAnyRank",
       .call = {"UniqueCust", {I32({2, 3}, {7, 0, 7, INT32_MIN, 0, -1})}, {{"out_idx", kInt64}}},
       .want = {I32({4}, {7, 0, INT32_MIN, -1}), I64({2, 3}, {0, 1, 0, 2, 1, 3})}},
      {.name = "RefusesOtherIndexTypes",
       .call = {"UniqueCust", {I32({1}, {1})}, {{"out_idx", kFloat}}},
       .error = "\"out_idx\" is float32; use int32 or int64"},
      {.name = "RefusesMoreElementsThanItsIndicesCount",
       .call = {"UniqueCust", {Shaped({1LL << 31})}},
       .error = "set \"out_idx\" to int64"},
      {.name = "BoundsItsLength",
       .call = {"UniqueCust", {Shaped({2, 3})}},
       .inferred = {"float32[1..6]", "int32[2,3]"}},
  };
  for (const DType dtype : {kFloat16, kBfloat16, kFloat, kDouble}) {
    cases.push_back(
        {.name = "JoinsZerosButNotNaNsIn_" + DTypeName(dtype),
         .call = {"UniqueCust", {Vector(dtype, {-0.0, kNaN, 0, kNaN, kInf, kInf})}},
         .want = {Vector(dtype, {-0.0, kNaN, kNaN, kInf}), I32({6}, {0, 1, 0, 2, 3, 3})}});
  }
  return cases;
}

std::vector<Case> SoftmaxCases() {
  const Tensor matrix = Zeros(kFloat, {2, 2});
  return {
      {.name = "NormalizesSeveralAxesJointly",
       .call = {"SoftmaxV2", {matrix}, {{"axes", Axes{0, -1}}}},
       .want = {F32({2, 2}, {0.25, 0.25, 0.25, 0.25})}},
      {.name = "DoesNotOverflow",
       .call = {"SoftmaxV2", {F32({2, 2}, {3e38F, -3e38F, -3e38F, -3e38F})}},
       .want = {F32({2, 2}, {1, 0, 0.5, 0.5})}},
      {.name = "SpoilsOnlyTheRowsThatHaveNoAnswer",
       .call = {"SoftmaxV2", {F32({4, 2}, {-kInf, 5, -kInf, -kInf, kNaN, 1, 1, kInf})}},
       .want = {F32({4, 2}, {0, 1, kNaN, kNaN, kNaN, kNaN, kNaN, kNaN})}},
      {.name = "SpoilsOnlyTheColumnsThatHaveNoAnswer",
       .call = {"SoftmaxV2",
                {TensorOf(kDouble, {2, 4}, {-kInf, -kInf, kNaN, 1, 5, -kInf, 1, kInf})},
                {{"axes", Axes{0}}}},
       .want = {TensorOf(kDouble, {2, 4}, {0, kNaN, kNaN, kNaN, 1, kNaN, kNaN, kNaN})}},
      {.name = "WidensHalfToFloat",
       .call = {"SoftmaxV2", {Zeros(kFloat16, {3})}, {{"half_to_float", true}}},
       .want = {F32({3}, {1.0F / 3, 1.0F / 3, 1.0F / 3})}},
      {.name = "RefusesHalfToFloatOnOtherDTypes",
       .call = {"SoftmaxV2", {matrix}, {{"half_to_float", true}}},
       .error = "x is float32; use it with float16"},
      {.name = "RefusesAnAxisOutOfRange",
       .call = {"SoftmaxV2", {matrix}, {{"axes", Axes{2}}}},
       .error = "attribute \"axes\" names axis 2, but x has rank 2; use a value in [-2, 1]"},
      {.name = "RefusesARepeatedAxis",
       .call = {"SoftmaxV2", {matrix}, {{"axes", Axes{1, -1}}}},
       .error = "names axis 1 twice"},
      {.name = "RefusesAnAxisOfAScalar",
       .call = {"SoftmaxV2", {F32({}, {1})}},
       .error = "x is a scalar"},
  };
}

std::vector<Case> DeterminantCases() {
  return {
      {.name = "TakesEachMatrixOfABatch",
       .call = {"MatrixDeterminant", {F32({3, 2, 2}, {4, 2, 1, 3, 0, 1, 1, 0, 4, 2, 2, 1})}},
       .want = {F32({3}, {10, -1, 0})}},
      {.name = "MultipliesComplexNumbers",
       .call = {"MatrixDeterminant", {TensorOf(kComplex64, {2, 2}, {{1, 1}, 0, 0, {2, 3}})}},
       .want = {TensorOf(kComplex64, {}, {{-1, 5}})}},
      {.name = "IsOneForAnEmptyMatrix",
       .call = {"MatrixDeterminant", {Zeros(kFloat, {2, 0, 0})}},
       .want = {F32({2}, {1, 1})}},
      {.name = "DoesNotOverflowOnTheWay",
       .call = {"MatrixDeterminant",
                {F32({3, 3}, {0x1p100F, 0, 0, 0, 0x1p100F, 0, 0, 0, 0x1p-90F})}},
       .want = {F32({}, {0x1p110F})}},
      {.name = "PropagatesNaN",
       .call = {"MatrixDeterminant", {F32({2, 2, 2}, {0, kNaN, 1, 1, 0, 1, kNaN, 1})}},
       .want = {F32({2}, {kNaN, kNaN})}},
      {.name = "RefusesARectangle",
       .call = {"MatrixDeterminant", {Zeros(kFloat, {2, 3})}},
       .error = "x is [2,3]; use square matrices"},
      {.name = "RefusesAVector",
       .call = {"MatrixDeterminant", {Zeros(kFloat, {1})}},
       .error = "x is [1]; use square matrices"},
      {.name = "RefusesRangesThatCannotBeSquare",
       .call = {"MatrixDeterminant", {Shaped({-1, 5}, {{1, 4}, {5, 5}})}},
       .error = "x is [1..4,5]"},
      {.name = "KeepsTheBatchDims",
       .call = {"MatrixDeterminant", {Shaped({-1, 7, -1, 3})}},
       .inferred = {"float32[?,7]"}},
  };
}
// NOLINTEND(bugprone-narrowing-conversions)

class OpCase : public ::testing::TestWithParam<Case> {};

TEST_P(OpCase, Holds) {
  const Case& test = GetParam();
  const TestEngine engine(1);
  if (!test.error.empty()) {
    EXPECT_THAT(engine->Infer(test.call), IsInvalid(test.error));
  } else if (!test.inferred.empty()) {
    std::vector<std::string> inferred;
    for (const Tensor& output : Must(engine->Infer(test.call))) {
      inferred.push_back(TypeAndShape(output));
    }
    EXPECT_EQ(inferred, test.inferred);
  } else {
    Expectation expectation;
    for (const Tensor& output : test.want) expectation.outputs.push_back(ExactOf(output));
    for (const int64_t target : SimdTargets()) {
      const ScopedSimdTarget simd(target);
      SCOPED_TRACE(simd.name());
      ExpectOutputs(Must(engine->Run(test.call)).outputs, expectation);
    }
  }
}

std::vector<Case> AllCases() {
  std::vector<Case> all;
  for (const auto cases : {AcosCases, AddCases, LessCases, AddBlockCases, ReshapeCases, UniqueCases,
                           SoftmaxCases, DeterminantCases}) {
    for (Case& test : cases()) all.push_back(std::move(test));
  }
  return all;
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, OpCase, ::testing::ValuesIn(AllCases()), [](const auto& test) {
  return test.param.call.op_type + test.param.name;
});

TEST(ReshapeCust, DoesNotCopy) {
  const Tensor tensor = Zeros(kFloat, {2, 3});
  const OpResult result = Must(TestEngine(1)->Run({"ReshapeCust", {tensor, I32({1}, {6})}}));
  EXPECT_EQ(result.outputs[0].data.data(), tensor.data.data());
}

TEST(Blocks, AreUsedOnlyForLargeWork) {
  const TestEngine engine(2);
  for (const char* op_type : {"Add", "AddBlockCust"}) {
    const Tensor small = Zeros(kFloat, {1000});
    const Tensor large = Zeros(kFloat, {1000, 1000});
    EXPECT_EQ(Must(engine->Run({op_type, {small, small}})).stats.blocks, 1) << op_type;
    EXPECT_GT(Must(engine->Run({op_type, {large, large}})).stats.blocks, 1) << op_type;
  }
}

TEST(Scratch, CountsAgainstTheMemoryLimit) {
  WorkerPool pool(1);
  BufferPool room_for_outputs_only(24 << 10);
  const Engine engine(Must(BuiltInRegistry()), pool, room_for_outputs_only);
  for (const OpCall& call : {OpCall{"MatrixDeterminant", {Zeros(kFloat, {100, 100})}},
                             OpCall{"UniqueCust", {Zeros(kFloat, {2048})}}}) {
    {
      PreparedCall prepared = {Must(engine.registry().Find(call.op_type))};
      const auto load = [&](Allocator& /*memory*/) { return call; };
      ASSERT_THAT(engine.Prepare(prepared, load, Cancellation()), IsOk());
    }
    EXPECT_THAT(engine.Run(call), FailsWith(absl::StatusCode::kResourceExhausted, call.op_type));
  }
}

}  // namespace
}  // namespace opserve::testing
