// Kernels whose work grows faster than their inputs.
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <string>

#include "tests/kernels/ops/test_engine.h"
#include "tests/support/tensors.h"

// From BLIS, whose header is large and need not be on the tests' include path.
extern "C" int bli_arch_query_id();
extern "C" char* bli_arch_string(int id);

namespace opserve::testing {
namespace {

using enum DType;

Tensor IdentityMatrix(int64_t order) {
  Tensor matrix = Zeros(kFloat, {order, order});
  for (int64_t i = 0; i < order; ++i) matrix.data.As<float>()[i * order + i] = 1;
  return matrix;
}

TEST(LongKernels, StopAtTheDeadline) {
  constexpr int64_t kMany = 1 << 20;
  const Tensor matrix = IdentityMatrix(2048);
  Tensor mask = Zeros(kBool, {kMany});
  for (int64_t i = 0; i < kMany; ++i) mask.data.As<uint8_t>()[i] = 1;
  // The last would take minutes. The others must not take a stop for a bad matrix.
  const OpCall calls[] = {
      {"MatMulV2", {matrix, matrix}},
      {"MatrixDeterminant", {matrix}},
      {"MatrixInverse", {matrix}},
      {"Cholesky", {matrix}},
      {"MaskedSelect", {Zeros(kInt8, {128, 1}), mask}},
      {"NonMaxSuppressionV3",
       {Zeros(kFloat, {2 * kMany, 4}), Zeros(kFloat, {2 * kMany}), I64({}, {2 * kMany}),
        F32({}, {0.5}), F32({}, {-1})}},
  };
  const TestEngine engine(1);
  for (const OpCall& call : calls) {
    SCOPED_TRACE(call.op_type);
    const auto start = Clock::now();
    const auto allowed =
        std::chrono::milliseconds(call.op_type == "NonMaxSuppressionV3" ? 150 : 10);
    const absl::Status status = engine->Run(call, Cancellation(start + allowed)).status();
    EXPECT_TRUE(absl::IsDeadlineExceeded(status)) << status;
    EXPECT_LT(Clock::now() - start, std::chrono::seconds(20));
  }
}

#ifdef __x86_64__
TEST(LongKernels, BlisUsesVectorInstructions) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "BLIS makes its own choice on this CPU";
  EXPECT_NE(std::string(bli_arch_string(bli_arch_query_id())), "generic");
}
#endif

}  // namespace
}  // namespace opserve::testing
