// The helper headers that kernels include, under some of their spellings.
#include <numbers>

#include "./utils/kernel_util.h"
#include "common/atomic_op.h"
#include "common/kernel_base.h"
#include "cpu_kernel/utils/bcast.h"
#include "eigen_tensor.h"
#include "frontend/parallel/status.h"
#include "igamma_utils.h"
#include "securec/include/securec.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"
#include "utils/allocator_utils.h"
#include "utils/broadcast_iterator.h"
#include "utils/equal_util.h"

namespace ge {

REG_OP(Pair)
    .INPUT(x1, TensorType::ALL())
    .INPUT(x2, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(axis, Int, 0)
    .OP_END_FACTORY_REG(Pair);

}  // namespace ge

namespace opserve::testing {
namespace {

using aicpu::CpuKernelAllocatorUtils;
using ::testing::ElementsAre;
using Ints = std::vector<int64_t>;
using Kernel = std::function<uint32_t(KernelContext&)>;

constexpr auto kInternal = absl::StatusCode::kInternal;

absl::StatusOr<OpResult> RunPair(const Kernel& kernel, const Tensor& x1, const Tensor& x2,
                                 const Dims& y_shape) {
  OpCall call = {"", {x1, x2}};
  call.outputs = {{.dtype = DType::kBool, .shape = y_shape}};
  return RunScript({.declare = ge::op::Pair::OpserveDeclare, .infer = nullptr, .compute = kernel},
                   call);
}

// np.broadcast_to(np.arange(size).reshape(dims), shape).ravel(), for rank 3.
Ints RepeatedIndices(Ints dims, const Ints& shape) {
  while (dims.size() < 3) dims.insert(dims.begin(), 1);
  Ints indices;
  for (int64_t i = 0; i < shape[0]; ++i) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      for (int64_t k = 0; k < shape[2]; ++k) {
        indices.push_back((((i % dims[0] * dims[1]) + (j % dims[1])) * dims[2]) + (k % dims[2]));
      }
    }
  }
  return indices;
}

TEST(Broadcast, IndicesAgreeWithNestedLoops) {
  const Ints shapes[] = {{},        {1},       {4},       {3, 1},    {3, 4},   {1, 1, 1},
                         {2, 1, 1}, {2, 1, 4}, {2, 3, 1}, {2, 3, 4}, {1, 3, 1}};
  for (const Ints& x : shapes) {
    for (const Ints& y : shapes) {
      SCOPED_TRACE(aicpu::VectorToString(x) + " with " + aicpu::VectorToString(y));
      Ints shape(3 - std::max(x.size(), y.size()), 1);
      ASSERT_EQ(aicpu::GetBroadcastShape(x, y, shape), 0);
      const Ints want_x = RepeatedIndices(x, shape);
      const Ints want_y = RepeatedIndices(y, shape);

      Ints got_x;
      Ints got_y;
      aicpu::Bcast(x, y).BCastIndexes(got_x, got_y);
      EXPECT_EQ(got_x, want_x);
      EXPECT_EQ(got_y, want_y);

      aicpu::BroadcastIterator iterator(x, y, shape);
      for (const size_t start : {want_x.size() / 2, size_t{0}}) {
        iterator.SetPos(static_cast<int64_t>(start));
        for (size_t i = start; i < want_x.size(); ++i, iterator.GenNextPos()) {
          ASSERT_EQ(iterator.GetInputPosA(), want_x[i]);
          ASSERT_EQ(iterator.GetInputPosB(), want_y[i]);
        }
      }
    }
  }
}

TEST(Broadcast, MergesAxesThatBroadcastAlike) {
  const aicpu::Bcast bcast({2, 3, 1, 1, 1}, {1, 4, 5});
  EXPECT_THAT(bcast.x_reshape(), ElementsAre(6, 1));
  EXPECT_THAT(bcast.x_bcast(), ElementsAre(1, 20));
  EXPECT_THAT(bcast.y_reshape(), ElementsAre(1, 20));
  EXPECT_THAT(bcast.y_bcast(), ElementsAre(6, 1));
  EXPECT_THAT(bcast.result_shape(), ElementsAre(6, 20));
  EXPECT_THAT(aicpu::Bcast({2, 3}, {2, 3}).result_shape(), ElementsAre(6));
  EXPECT_THAT(aicpu::Bcast({}, {}).result_shape(), ElementsAre(1));
  EXPECT_THAT(aicpu::Bcast({0, 1}, {3}).result_shape(), ElementsAre(0, 3));
  EXPECT_FALSE(aicpu::Bcast({2, 3}, {2}).IsValid());
}

TEST(Broadcast, InfoKeepsEveryAxisAndChecksTheOutput) {
  aicpu::BCalcInfo info;
  const Kernel kernel = [&info](KernelContext& ctx) {
    info.input_0 = ctx.Input(0);
    info.input_1 = ctx.Input(1);
    info.output = ctx.Output(0);
    aicpu::Bcast bcast;
    const uint32_t status = bcast.GenerateBcastInfo(info);
    bcast.GetBcastVec(info);
    return status;
  };
  const Tensor x = Zeros(DType::kFloat, {2, 1, 1});
  const Tensor y = Zeros(DType::kFloat, {3});
  ASSERT_THAT(RunPair(kernel, x, y, {2, 1, 3}), IsOk());
  EXPECT_THAT(info.reshape_1, ElementsAre(1, 1, 3));
  EXPECT_THAT(info.bcast_0, ElementsAre(1, 1, 3));
  EXPECT_THAT(info.bcast_1, ElementsAre(2, 1, 1));
  EXPECT_THAT(info.shape_out, ElementsAre(2, 1, 3));
  EXPECT_THAT(RunPair(kernel, x, y, {6}), IsInvalid("not the broadcast of the inputs"));
  EXPECT_THAT(RunPair(kernel, Zeros(DType::kFloat, {2}), y, {3}), IsInvalid("sizes 2 and 3"));
}

TEST(EqualCompute, ComparesWithBroadcasting) {
  const auto compare = [](bool equal, const Tensor& x2) {
    return RunPair([equal](KernelContext& ctx) { return aicpu::EqualCompute<int32_t>(ctx, equal); },
                   I32({2, 1}, {5, 6}), x2, {2, 2});
  };
  EXPECT_THAT(Values<char>(Must(compare(true, I32({2}, {6, 7}))).outputs[0]),
              ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(Values<char>(Must(compare(false, I32({2}, {6, 7}))).outputs[0]),
              ElementsAre(1, 1, 0, 1));
  EXPECT_THAT(compare(true, I64({2}, {6, 7})), IsInvalid("DT_INT32 and DT_INT64"));
}

TEST(KernelUtil, NormalCheckCountsPortsAndFindsAttributes) {
  const auto check = [](uint32_t inputs, uint32_t outputs, const std::string& attr) {
    return RunPair([&](KernelContext& ctx) { return NormalCheck(ctx, inputs, outputs, {attr}); },
                   F32({0}, {}), F32({0}, {}), {0});
  };
  EXPECT_THAT(check(1, 1, "axis"), IsOk());
  EXPECT_THAT(check(aicpu::kDynamicInput, aicpu::kDynamicOutput, "axis"), IsOk());
  EXPECT_THAT(check(3, 1, "axis"), IsInvalid("needs 3 inputs, but has 2"));
  EXPECT_THAT(check(2, 0, "axis"), IsInvalid("needs 0 outputs, but has 1"));
  EXPECT_THAT(check(2, 1, "axes"), IsInvalid("needs the attribute \"axes\""));
}

TEST(KernelUtil, ComparesNamedTensors) {
  const auto shape = aicpu::CpuKernelUtils::CreateTensorShape();
  shape->SetDimSizes({2, 3});
  EXPECT_EQ(aicpu::CheckTensorShapeSame({{"x", shape}}, {2, 3}, ""), 0);
  EXPECT_EQ(aicpu::CheckTensorShapeSame({{"x", shape}}, {6}, ""), 1);
  EXPECT_EQ(aicpu::CheckTensorTypeSame({{"x", aicpu::DT_BOOL}}, aicpu::DT_BOOL, ""), 0);
  EXPECT_EQ(aicpu::CheckTensorTypeSame({{"x", aicpu::DT_BOOL}}, aicpu::DT_INT8, ""), 1);
  EXPECT_EQ(aicpu::CheckTensorTypeSame({}, aicpu::DT_INT8, ""), 1);
}

TEST(KernelUtil, NamesThingsAndGuardsArithmetic) {
  EXPECT_EQ(DTypeStr(aicpu::DT_COMPLEX64), "DT_COMPLEX64");
  EXPECT_EQ(aicpu::DType("DT_UINT16"), aicpu::DT_UINT16);
  EXPECT_EQ(aicpu::DType("uint16"), aicpu::DT_UNDEFINED);
  EXPECT_EQ(FormatToSerialString(aicpu::FORMAT_NC1HWC0), "NC1HWC0");
  EXPECT_EQ(aicpu::VectorToString(Ints{2, -1}), "2, -1");
  EXPECT_EQ(aicpu::kFormatNHWCIndexC, 3);

  int64_t result = 0;
  EXPECT_FALSE(aicpu::MulWithoutOverflow(int64_t{1} << 32, int64_t{1} << 31, result));
  EXPECT_FALSE(aicpu::MulWithoutOverflow(-2, -3, result));
  EXPECT_FALSE(aicpu::AddWithoutOverflow(INT64_MAX, 1, result));
  EXPECT_TRUE(aicpu::AddWithoutOverflow(-2, -3, result));
  EXPECT_EQ(result, -5);
  EXPECT_EQ(aicpu::LongToInt(-7), -7);
  EXPECT_EQ(aicpu::SizeToInt(size_t{1} << 40), INT_MAX);
  EXPECT_EQ(aicpu::LongToSize(-1), SIZE_MAX);

  const auto multiply = [&result](int64_t a, int64_t b) {
    KERNEL_CHECK_ASSIGN_64S_MULTI(a, b, result, 1)
    return 0;
  };
  EXPECT_EQ(multiply(INT64_MAX, 2), 1);
  EXPECT_EQ(multiply(-6, 7), 0);
  EXPECT_EQ(result, -42);
}

TEST(EigenTensor, IsRowMajorAndFitsAnyRank) {
  alignas(64) float values[] = {0, 1, 2, 3, 4, 5};
  aicpu::EigenTensor view({2, 3}, values);
  EXPECT_EQ(view.matrix<float>()(1, 0), 3);
  EXPECT_EQ(std::as_const(view).matrix<float>()(0, 2), 2);
  EXPECT_EQ((view.tensor<float, 3>().dimension(2)), 1);
  EXPECT_EQ(view.vec<float>().size(), 6);
  view.flat<float>()(4) = 9;
  EXPECT_EQ(values[4], 9);
  EXPECT_EQ(aicpu::EigenTensor(Ints(), values).flat<float>().size(), 1);
}

TEST(Securec, WritesNothingUnlessAllFits) {
  char text[] = "abcd";
  EXPECT_EQ(memcpy_s(text, 2, "xyz", 3), ERANGE);
  EXPECT_EQ(memset_s(text, 2, 'x', 3), ERANGE);
  EXPECT_EQ(memcpy_s(text, 2, nullptr, 1), EINVAL);
  EXPECT_EQ(memcpy_s(nullptr, 0, nullptr, 0), EOK);
  EXPECT_STREQ(text, "abcd");
  EXPECT_EQ(memmove_s(text + 1, 3, text, 3), EOK);
  EXPECT_EQ(memset_s(text, 4, '-', 1), EOK);
  EXPECT_STREQ(text, "-abc");
}

TEST(AtomicAdd, LosesNoAddition) {
  Eigen::half half(0);
  double real = 0;
  std::complex<double> complex;
  const auto add = [&] {
    for (int i = 0; i < 1000; ++i) aicpu::AtomicAdd(&half, Eigen::half(1));
    for (int i = 0; i < 100000; ++i) {
      aicpu::AtomicAdd(&real, 0.5);
      aicpu::AtomicAdd(&complex, {1, -2});
    }
  };
  std::thread other(add);
  add();
  other.join();
  EXPECT_EQ(static_cast<float>(half), 2000);
  EXPECT_EQ(real, 100000);
  EXPECT_EQ(complex, std::complex<double>(200000, -400000));
}

TEST(Igamma, MatchesClosedForms) {
  EXPECT_NEAR(aicpu::Lgamma(5.0), std::log(24), 1e-14);
  EXPECT_NEAR(aicpu::Digamma(1.0), -std::numbers::egamma, 1e-14);
  EXPECT_NEAR(aicpu::IgammaSingle(0.5, 2.25), std::erf(1.5), 1e-14);
  EXPECT_FLOAT_EQ(aicpu::IgammacSingle(2.0F, 3.0F), 4 * std::exp(-3.0F));
  // At a = 1 it is Ei(-x) - exp(-x) (log(x) + Euler's constant), and Ei(-1) = -0.2193839344.
  EXPECT_NEAR(aicpu::IgammaGradASingle(1.0, 1.0),
              -0.2193839344 - (std::numbers::egamma / std::numbers::e), 1e-9);
}

uint32_t WritesSevenAndEight(KernelContext& ctx) {
  KERNEL_HANDLE_ERROR(NormalCheck(ctx, 1, 1), "an output without memory was refused")
  aicpu::Tensor* y = ctx.Output(0);
  KERNEL_HANDLE_ERROR(
      CpuKernelAllocatorUtils::AllocateOutputTensorDataMemory({2}, aicpu::DT_INT64, y), "no memory")
  aicpu::EigenTensor(y, y->GetData()).vec<int64_t>().setValues({7, 8});
  return 0;
}

TEST(AllocatorUtils, ReplacesWhateverMemoryTheOutputHad) {
  for (const ShapeFunction& infer :
       {Infers({-2}), Infers({-1}), Infers({-1}, {{0, 1}}), Infers({9})}) {
    const Tensor y = Must(RunScript({.op_info = {{"subTypeOfInferShape", "4"}},
                                     .infer = infer,
                                     .compute = WritesSevenAndEight}))
                         .outputs[0];
    EXPECT_EQ(TypeAndShape(y), "int64[2]");
    EXPECT_THAT(Values<int64_t>(y), ElementsAre(7, 8));
  }
}

TEST(AllocatorUtils, CopiesResultsAndRefusesMisuse) {
  const auto fill = [](const Ints& dims, int64_t size, bool is_output = true) {
    return RunScript({.compute = [&](KernelContext& ctx) {
      const float values[] = {4, 5};
      return CpuKernelAllocatorUtils::UpdateOutputDataTensor(
          dims, aicpu::DT_FLOAT, values, size, is_output ? ctx.Output(0) : ctx.Input(0));
    }});
  };
  EXPECT_THAT(Values<float>(Must(fill({1, 2}, 8)).outputs[0]), ElementsAre(4, 5));
  EXPECT_EQ(TypeAndShape(Must(fill({0}, 0)).outputs[0]), "float32[0]");
  EXPECT_THAT(fill({1}, 8), FailsWith(kInternal, "an output of 4 bytes was given 8"));
  EXPECT_THAT(fill({2}, 8, false), FailsWith(kInternal, "a tensor that is no output"));
  EXPECT_THAT(fill({int64_t{1} << 40}, 8),
              FailsWith(absl::StatusCode::kResourceExhausted, "output \"y\""));
}

TEST(SubTypeOfInferShape, ADeclaredOutputIsOnlyABoundWhereTheKernelSetsTheShape) {
  const Kernel shrinks_if_told = [](KernelContext& ctx) {
    const auto shape = ctx.Output(0)->GetTensorShape();
    if (shape->GetUnknownRank()) shape->SetDimSizes({1});
    return 0;
  };
  OpCall call = {"", {F32({1}, {0})}};
  call.outputs = {{.dtype = DType::kFloat, .shape = {5}}};
  for (const auto& [kind, size] : {std::pair("1", 5), {"2", 5}, {"3", 1}, {"4", 1}}) {
    const Script script = {
        .op_info = {{"subTypeOfInferShape", kind}}, .infer = nullptr, .compute = shrinks_if_told};
    EXPECT_THAT(Must(RunScript(script, call)).outputs[0].shape, ElementsAre(size)) << kind;
  }
}

}  // namespace
}  // namespace opserve::testing
