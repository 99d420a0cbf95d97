// The kernel API, as a kernel sees it.
#include <mutex>
#include <set>

#include "core/exec/op_log_capture.h"
#include "cpu_kernel_utils.h"
#include "cust_cpu_utils.h"
#include "kernel_log.h"
#include "opserve/kernel_memory.h"
#include "status.h"
#include "tests/support/scripted_op.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tensors.h"

namespace ge {

REG_OP(Ports)
    .INPUT(x, TensorType::ALL())
    .OPTIONAL_INPUT(skipped, TensorType::ALL())
    .DYNAMIC_INPUT(many, TensorType::ALL())
    .OUTPUT(y, TensorType::ALL())
    .ATTR(count, Int, 7)
    .ATTR(mode, String, "edge")
    .ATTR(types, ListType, {DT_BOOL})
    .REQUIRED_ATTR(table, Tensor)
    .OP_END_FACTORY_REG(Ports);

}  // namespace ge

namespace opserve::testing {
namespace {

using aicpu::CpuKernelUtils;
using ::testing::ElementsAre;
using Range = std::pair<int64_t, int64_t>;

constexpr auto kInternal = absl::StatusCode::kInternal;

TEST(KernelContext, ShowsTensorsAndAttributes) {
  const auto infer = [](ge::Operator& op) {
    return InferSameAs(op.SetAttr("added", 0.5F), "x", "y");
  };
  const auto compute = [](KernelContext& ctx) {
    EXPECT_EQ(ctx.GetOpType(), "Ports");
    EXPECT_EQ(ctx.GetInputsSize(), 2);
    EXPECT_EQ(ctx.Input(2), nullptr);
    EXPECT_EQ(ctx.Output(1), nullptr);
    const aicpu::Tensor& x = *ctx.Input(0);
    EXPECT_THAT(x.GetTensorShape()->GetDimSizes(), ElementsAre(1, 2));
    EXPECT_EQ(x.GetTensorShape()->GetDimSize(-1), 0);
    EXPECT_EQ(x.GetTensorShape()->GetFormat(), aicpu::FORMAT_NHWC);
    EXPECT_FALSE(x.GetTensorShape()->GetUnknownRank());
    EXPECT_EQ(x.GetDataSize(), 8);
    EXPECT_EQ(x.CalcDataSizeByShape(), 8);
    EXPECT_EQ(ctx.Input(1)->GetDataType(), aicpu::DT_INT64);
    EXPECT_NE(ctx.Input(1)->GetData(), nullptr);

    EXPECT_EQ(ctx.GetAttr("count")->GetInt(), 7);
    EXPECT_EQ(ctx.GetAttr("count")->GetFloat(), 0);
    EXPECT_EQ(ctx.GetAttr("count")->GetTensor(), nullptr);
    EXPECT_EQ(ctx.GetAttr("mode")->GetString(), "wrap");
    EXPECT_EQ(ctx.GetAttr("added")->GetFloat(), 0.5F);
    EXPECT_EQ(*static_cast<int32_t*>(ctx.GetAttr("table")->GetTensor()->GetData()), 42);
    ctx.GetAttr("types")->AddListDataType(aicpu::DT_BF16);
    EXPECT_THAT(ctx.GetAttr("types")->GetListDataType(),
                ElementsAre(aicpu::DT_BOOL, aicpu::DT_BF16));
    EXPECT_EQ(ctx.GetAttr("block_id"), nullptr);
    return 0;
  };
  Tensor x = Named("x", F32({1, 2}, {1, 2}));
  x.format = Format::kNhwc;
  EXPECT_THAT(
      RunScript({.declare = ge::op::Ports::OpserveDeclare, .infer = infer, .compute = compute},
                {"",
                 {Named("many0", I64({0}, {})), x},
                 {{"mode", std::string("wrap")}, {"table", I32({}, {42})}}}),
      IsOk());
}

TEST(KernelUtils, CreatedTensorsOwnTheirShapes) {
  std::shared_ptr<aicpu::TensorShape> shape = CpuKernelUtils::CreateTensorShape();
  shape->SetDimSizes({INT64_MAX, 2});
  std::shared_ptr<aicpu::Tensor> tensor = CpuKernelUtils::CreateTensor();
  EXPECT_EQ(tensor->NumElements(), 1);
  EXPECT_TRUE(tensor->SetTensorShape(shape.get()));
  EXPECT_FALSE(tensor->SetTensorShape(nullptr));
  EXPECT_EQ(tensor->NumElements(), -1);
  shape = tensor->GetTensorShape();
  tensor.reset();
  EXPECT_EQ(shape->GetDims(), 2);
}

std::vector<Range> RangesOf(int64_t total, int64_t per_unit, int threads) {
  std::mutex mutex;
  std::set<Range> ranges;
  const auto compute = [&](KernelContext& ctx) {
    EXPECT_GE(CpuKernelUtils::GetCPUNum(ctx), 3);
    return CpuKernelUtils::ParallelFor(ctx, total, per_unit, [&](int64_t begin, int64_t end) {
      const std::lock_guard lock(mutex);
      ranges.emplace(begin, end);
    });
  };
  Must(RunScript({.compute = compute, .threads = threads}));
  return {ranges.begin(), ranges.end()};
}

TEST(KernelUtils, ParallelForCoversTheTotalWhateverTheHint) {
  EXPECT_THAT(RangesOf(7, 3, 2), ElementsAre(Range{0, 3}, Range{3, 6}, Range{6, 7}));
  EXPECT_THAT(RangesOf(2, 0, 2), ElementsAre(Range{0, 1}, Range{1, 2}));
  EXPECT_THAT(RangesOf(2, INT64_MAX, 2), ElementsAre(Range{0, 2}));
  EXPECT_THAT(RangesOf(0, 1, 2), ElementsAre());
  const std::vector<Range> huge = RangesOf(INT64_MAX, 1, 7);
  EXPECT_EQ(huge.size(), 1024);
  EXPECT_EQ(huge.back().second, INT64_MAX);
  EXPECT_EQ(huge, RangesOf(INT64_MAX, 1, 1));
}

const std::map<std::string, std::string> kBlockInfo = {{"flagSupportBlockDim", "True"},
                                                       {"functionName", "RunCpuKernelWithBlock"}};

// The (block_id, block_num) of each Compute.
absl::StatusOr<std::multiset<Range>> BlocksOf(const Dims& shape, const std::string& axis) {
  std::mutex mutex;
  std::multiset<Range> blocks;
  Script script{.op_info = kBlockInfo, .compute = [&](KernelContext& ctx) {
                  ctx.Output(0)->GetTensorShape()->SetDimSizes(
                      {ctx.Input(0)->NumElements()});  // Must not race.
                  const std::lock_guard lock(mutex);
                  blocks.emplace(ctx.GetAttr("block_id")->GetInt(),
                                 ctx.GetAttr("block_num")->GetInt());
                  return 0;
                }};
  script.op_info["blockDimByIndex"] = axis;
  const absl::StatusOr<OpResult> result = RunScript(script, {"", {Zeros(DType::kInt8, shape)}});
  if (!result.ok()) return result.status();
  EXPECT_EQ(result->stats.blocks, blocks.size());
  EXPECT_THAT(result->outputs[0].shape, ElementsAre(ElementCount(shape)));
  return blocks;
}

TEST(BlockOperator, RunsOncePerBlock) {
  EXPECT_THAT(Must(BlocksOf({4}, "-1")), ElementsAre(Range{0, 1}));
  EXPECT_THAT(Must(BlocksOf({0, 9}, "0")), ElementsAre(Range{0, 1}));
  EXPECT_THAT(Must(BlocksOf({100000, 3}, "1")), ElementsAre(Range{0, 3}, Range{1, 3}, Range{2, 3}));
  EXPECT_GT(Must(BlocksOf({100000, 3}, "-1")).size(), 3);
  EXPECT_THAT(BlocksOf({4}, "1"), IsInvalid("has rank 1, but the operator splits it along axis 1"));
}

TEST(BlockOperator, NeedsBothKeysAndCannotAllocate) {
  const auto has_blocks = [](KernelContext& ctx) {
    return ctx.GetAttr("block_num") == nullptr ? 0 : 1;
  };
  EXPECT_THAT(RunScript({.op_info = {{"flagSupportBlockDim", "True"}}, .compute = has_blocks}),
              IsOk());
  const auto allocate = [](KernelContext& ctx) { return AllocateOutput(ctx, 0, {1}) == nullptr; };
  EXPECT_THAT(RunScript({.op_info = kBlockInfo, .compute = allocate}),
              FailsWith(kInternal, "runs in blocks"));
}

TEST(KernelLog, ChecksReturnWithoutSemicolonsAndReachTheClient) {
  const auto run = [](const std::function<uint32_t(KernelContext&)>& compute) {
    return RunScript({.compute = compute});
  };
  EXPECT_THAT(run([](KernelContext&) -> uint32_t {
                KERNEL_CHECK_FALSE(true, 2, "unseen")
                KERNEL_HANDLE_ERROR(0, "unseen")
                KERNEL_CHECK_FALSE(1 > 2, aicpu::KERNEL_STATUS_PARAM_INVALID, "k is %d\n", 5)
                return 0;
              }),
              IsInvalid("Probe: k is 5"));
  EXPECT_THAT(run([](KernelContext& ctx) -> uint32_t {
                KERNEL_CHECK_NULLPTR(ctx.Input(1), 2, "no %s", "input")
                return 0;
              }),
              FailsWith(kInternal, "the kernel failed with status 2: no input"));
  EXPECT_THAT(run([](KernelContext& ctx) -> uint32_t {
                [] { KERNEL_CHECK_FALSE_VOID(false, "a") }();
                KERNEL_CHECK_FALSE_EXEC(false, AICPU_LOGE("b"))
                CUST_KERNEL_LOG_ERROR(ctx, "c");
                CpuKernelUtils::ParallelFor(ctx, 99, 1,
                                            [](int64_t, int64_t) { KERNEL_LOG_ERROR("d") });
                int evaluations = 0;
                KERNEL_HANDLE_ERROR(++evaluations, "e")
                return 0;
              }),
              IsInvalid("Probe: a; b; c; d; e"));
  EXPECT_THAT(run([](KernelContext&) { return 1; }), IsInvalid("without saying why"));
  EXPECT_THAT(run([](KernelContext&) { return -1; }), FailsWith(kInternal, "status -1"));
}

TEST(KernelLog, OtherLinesGoToTheHandler) {
  static std::vector<std::string> lines;
  SetOpLogHandler(
      OpLogLevel::kInfo, [](OpLogLevel level, std::string_view op_type, std::string_view text) {
        lines.push_back(std::to_string(static_cast<int>(level)).append(op_type).append(text));
      });
  Must(RunScript({.compute = [](KernelContext& ctx) {
    KERNEL_LOG_DEBUG("hidden")
    CUST_KERNEL_LOG_DEBUG(ctx, "hidden");
    OP_LOGD("", "hidden");
    KERNEL_LOG_INFO("a\nb")
    CUST_KERNEL_LOG_INFO(ctx, "c");
    OP_LOGI("", "d");
    KERNEL_LOG_WARN("e")
    CUST_KERNEL_LOG_WARNING(ctx, "f");
    OP_LOGW("", "g");
    KERNEL_LOG_ERROR("survived")
    return 0;
  }}));
  SetOpLogHandler(OpLogLevel::kError, nullptr);
  EXPECT_THAT(lines, ElementsAre("1Probea\\nb", "1Probec", "1Probed", "2Probee", "2Probef",
                                 "2Probeg", "3Probesurvived"));
}

}  // namespace
}  // namespace opserve::testing
